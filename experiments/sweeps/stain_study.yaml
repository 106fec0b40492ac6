description: xAI-CycleGAN against CycleGAN, and ours.
method: grid
command: [histosynth, fit, "${args}"]
parameters:
  config:
    values: [stain/xai_cyclegan, stain/cyclegan, stain/fast]
