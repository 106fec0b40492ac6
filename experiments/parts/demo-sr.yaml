extends: sr/fast-small
data:
  class_path: TissuePhantoms
  init_args: {count: 64, size: 256}
trainer:
  max_steps: 800
  val_check_interval: 200
