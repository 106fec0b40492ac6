extends: [fundus/fast, parts/fundus-small]
model:
  init_args: {widths: [16, 32, 48, 64], window: 96}
data:
  init_args: {batch_size: 3}
trainer:
  max_steps: 3000
  val_check_interval: 1000
