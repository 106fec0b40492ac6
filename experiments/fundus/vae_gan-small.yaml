extends: [fundus/vae_gan, parts/fundus-small]
model:
  init_args: {width: 8, lr: 1.0e-3}
data:
  init_args: {batch_size: 4}
trainer:
  max_epochs: null
  max_steps: 5000
  check_val_every_n_epoch: null
  val_check_interval: 1000
