needs: SICAPv2 as downloaded, at --data.root; a GPU.
data:
  class_path: SICAPv2
  init_args: {align: 4, partition: patients}
trainer:
  val_check_interval: 5000
  log_every_n_steps: 100
