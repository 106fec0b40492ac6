extends: [synthesis/fast, parts/synthesis-small]
model:
  init_args: {widths: [64, 64, 48, 32], lr: 1.5e-3, discriminator_lr: 1.5e-3, decay_after: 400, colour_augmentation: 0}
data:
  init_args: {batch_size: 8}
trainer:
  max_steps: 7000
  val_check_interval: 3500
