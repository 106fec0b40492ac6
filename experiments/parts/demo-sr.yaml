extends: sr/fast-small
data:
  class_path: TissuePhantoms
  init_args: {count: 96, size: 256}
trainer:
  max_steps: 1000
  val_check_interval: 250
