extends: parts/small
model:
  init_args: {lr: 1.0e-3, decay_after: 1000, average_power: 4}
data:
  init_args: {batch_size: 8, crop: 48}
trainer:
  max_steps: 8000
  val_check_interval: 4000
