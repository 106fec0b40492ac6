about: Our compact network by 4, trained on the pixel error.
extends: parts/sr
model:
  class_path: histosynth.tasks.sr.SupervisedSR
  init_args:
    lr: 2.0e-3
    generator:
      class_path: histosynth.tasks.sr.CompactNetwork
data:
  init_args: {batch_size: 32, crop: 128}
trainer:
  max_steps: 100000
