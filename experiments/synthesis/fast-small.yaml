extends: [synthesis/fast, parts/synthesis-small]
model:
  init_args: {widths: [64, 64, 48, 32]}
data:
  init_args: {batch_size: 8}
trainer:
  max_steps: 7000
  val_check_interval: 3500
