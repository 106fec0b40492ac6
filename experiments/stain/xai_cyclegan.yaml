about: Attention-enhanced xAI-CycleGAN, as published.
extends: parts/stain
model:
  class_path: histosynth.tasks.stain.XAICycleGAN
trainer:
  max_epochs: 10
