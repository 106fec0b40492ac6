extends: [sr/fast, parts/small]
model:
  init_args:
    lr: 5.0e-3
    generator:
      init_args: {width: 32, depth: 10}
data:
  init_args: {batch_size: 8}
trainer:
  max_steps: 30000
  val_check_interval: 5000
