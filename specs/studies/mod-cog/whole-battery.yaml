description: Can one network be trained on all 126 tasks that differ?
extends: _base.yaml
task: {battery: 126}
model: {connectivity: {type: local, radius: 3}}
sweep:
  network:
    cases:
      trained: {}
      untrained: {training: {type: none}}
scales:
  quick: null
  paper: {model: {connectivity: {radius: 6}}}

claims:
  one_network_takes_them_all:
    says: One local network of the usual size, trained on all 126 tasks, is right in most trials.
    value: {of: performance.mean_last_step, where: {network: trained}}
    control: {of: performance.mean_last_step, where: {network: untrained}}
    expect: {above: 0.5}

figures:
  groups: {type: distribution, of: performance.group_strict, x: group, color: network}
