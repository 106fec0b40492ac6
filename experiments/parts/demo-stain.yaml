extends: stain/fast-smoke
model:
  init_args: {width: 16, lr: 2.0e-3}
data:
  init_args: {count: 200, size: 128, crop: 64, batch_size: 4}
trainer:
  max_steps: 600
  val_check_interval: 100
  log_every_n_steps: 20
checkpoint: {every_steps: null}
