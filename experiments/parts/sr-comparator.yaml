extends: parts/sr
model:
  class_path: histosynth.tasks.sr.SupervisedSR
  init_args: {optimizer: adam, lr: 1.0e-4, warmup_steps: 0, decay_after: null, average_power: null}
data:
  init_args: {batch_size: 24, crop: 96}
trainer:
  max_steps: 100000
