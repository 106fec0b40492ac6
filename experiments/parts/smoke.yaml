about: "Smoke size: seconds."
needs: nothing.
data:
  class_path: TissuePhantoms
  init_args: {count: 24, batch_size: 4}
trainer:
  max_steps: 12
  max_epochs: null
  val_check_interval: 6
  log_every_n_steps: 2
checkpoint:
  every_steps: 3
