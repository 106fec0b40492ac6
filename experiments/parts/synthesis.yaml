trainer:
  val_check_interval: 5000
  log_every_n_steps: 100
