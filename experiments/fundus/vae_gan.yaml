about: Two adversarial VAEs, the SVV layer and pix2pix, as published.
extends: parts/fundus
model:
  class_path: histosynth.tasks.fundus.VAEGAN
data:
  init_args: {batch_size: 20, symmetry: none}
trainer:
  max_epochs: 500
  check_val_every_n_epoch: 25
