extends: [synthesis/hybrid, parts/synthesis-small]
model:
  init_args: {width: 32, fuse_up_to: 24, lr: 1.0e-3, discriminator_lr: 1.0e-3, r1_weight: 0.5, average_power: 7}
data:
  init_args: {limit: null}
trainer:
  max_steps: 1500
  val_check_interval: 500
