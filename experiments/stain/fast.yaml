about: Our one-way contrastive translator, whose tiles agree exactly.
extends: parts/stain
model:
  class_path: histosynth.tasks.stain.ContrastiveTranslator
data:
  init_args: {batch_size: 8, crop: 128}
trainer:
  max_steps: 50000
