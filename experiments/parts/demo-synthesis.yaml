extends: synthesis/fast-smoke
model:
  init_args:
    size: 48
    widths: [48, 32, 32]
    head_width: 32
    colour_augmentation: 0
    lr: 2.0e-3
    discriminator_lr: 2.0e-3
    decay_after: 400
data:
  init_args: {count: 400, size: 48, batch_size: 8}
scores: {samples: 200, val_samples: 200, against: train}
trainer:
  max_steps: 1500
  val_check_interval: 1500
  log_every_n_steps: 50
checkpoint: {every_steps: null}
