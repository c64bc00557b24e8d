description: Networks that learn three tasks, of which one needs memory or none does.
task: {type: mod_cog, cues: [go, anti, rtgo, dlygo, dlyanti], varied_delays: true}
model: {type: rnn, units: 64, bias: true, noise: 0.1}
training: {steps: 600, batch_size: 64, optimizer: {type: adam, lr: 3e-3}, clip: 1}
sweep:
  seed: [0, 1, 2, 3, 4, 5]
  earlier:
    cases:
      with_memory: {task.tasks: [go, anti, dlygo]}
      without_memory: {task.tasks: [go, anti, rtgo]}
