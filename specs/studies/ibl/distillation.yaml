description: Do two units made by RADD behave like their teacher, where two units trained by gradient do not?
extends: _base.yaml
analyses:
  radd: {type: radd}
  student:
    type: trained_student
    training:
      type: gradient
      steps: 1000
      batch_size: 32
      optimizer: {type: sgd, lr: 0.1, momentum: 0.1}
      clip: 1
  behaviour: {type: ibl_behaviour, model: student}
sweep:
  method:
    cases:
      radd: {analyses.student: {type: radd}}
      radd_without_blocks: {analyses.student: {type: radd}, task.concordance: 0.5}
      # The published budget for distillation is a tenth of the teacher's updates.
      distilled_tenth: {analyses.student.training.steps: 100}
      distilled: {}
      task_trained_tenth: {analyses.student.target: task, analyses.student.training.steps: 100}
      task_trained: {analyses.student.target: task}
      task_trained_adam:
        analyses.student.target: task
        analyses.student.training.optimizer: {type: adam, lr: 0.02}
scales:
  quick: {claims: {radd_beats_distillation: null, radd_beats_adam: null}}  # One seed cannot decide these.
  paper:
    analyses.student.training: {steps: 100001, batch_size: 1, optimizer: {lr: 1e-3}, clip: null}
    sweep:
      method:
        cases:
          distilled_tenth: {analyses.student.training.steps: 10001}
          task_trained_tenth: {analyses.student.training.steps: 10001}

confirm:
  seeds: [8, 16]
  claims: [radd_keeps_the_accuracy, radd_keeps_the_prior, the_block_unit_is_the_slow_one]
claims:
  radd_keeps_the_accuracy:
    statement: 41
    says: RADD's two units are within 0.02 of the teacher's accuracy. Two units trained on the task with Adam are not.
    paper: 0.869 against 0.855
    value: {of: student.accuracy_change, where: {method: radd}}
    control: {of: student.accuracy_change, where: {method: task_trained_adam}}
    expect: {above: -0.02, below: 0.02}
  radd_keeps_the_prior:
    statement: 41
    says: They keep its use of the block, to within 0.1. Two units trained as the teacher was do not.
    paper: a prior gap of about 0.35, against 0.1
    value: {of: student.gap_change, where: {method: radd}}
    control: {of: student.gap_change, where: {method: task_trained}}
    expect: {above: -0.1, below: 0.1}
  the_block_unit_is_the_slow_one:
    statement: 41
    says: The student's block unit keeps over 0.2 more of its state than its stimulus unit, unless the teacher learnt no blocks.
    paper: self-weights 0.84 and 0.54
    value: {of: radd.memory_lead, where: {method: radd}}
    control: {of: radd.memory_lead, where: {method: radd_without_blocks}}
    expect: {above: 0.2}
  radd_beats_distillation:
    says: RADD keeps more of the prior gap than ordinary distillation with as many updates as the teacher had.
    paper: about 0.35 against 0.2, with a tenth of the updates
    value:
      of: student.gap_change
      where: {method: radd}
      minus: {of: student.gap_change, where: {method: distilled}}
    expect: {above: 0.1}
    known_gap: With equal updates some distilled students match the teacher, so the lead depends on the seeds.
  radd_beats_adam:
    says: It keeps more of the prior gap than two units trained on the task with Adam.
    value:
      of: student.gap_change
      where: {method: radd}
      minus: {of: student.gap_change, where: {method: task_trained_adam}}
    expect: {above: 0.1}
    known_gap: Those two units keep most of the prior gap too, though they are less accurate.

figures:
  students:
    type: distribution
    of: [behaviour.accuracy, behaviour.prior_gap, behaviour.steps_per_trial]
    x: method
    panels: result
  psychometric:
    type: curves
    of: behaviour.psychometric
    x: contrast
    color: method
    panels: trial_type
    where: {method: [radd, distilled, task_trained, task_trained_adam]}
  weights: {type: heatmap, of: radd.weight, where: {method: radd}, x: source, y: belief}
