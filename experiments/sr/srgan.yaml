about: SRGAN by 4, as published.
extends: parts/sr
model:
  class_path: histosynth.tasks.sr.SRGAN
data:
  init_args: {batch_size: 24, crop: 96}
trainer:
  max_steps: 300000
