about: CycleGAN, the standard baseline.
extends: parts/stain
model:
  class_path: histosynth.tasks.stain.CycleGAN
  init_args: {decay_from: 100000}
trainer:
  max_steps: 200000
