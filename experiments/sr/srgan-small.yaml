extends: [sr/srgan, parts/small]
model:
  init_args: {width: 32, blocks: 4, discriminator_width: 16, lr: 1.0e-3, pretrain_steps: 4000, adversarial_steps: 1500}
data:
  init_args: {batch_size: 8}
trainer:
  max_steps: 7000
  val_check_interval: 500
