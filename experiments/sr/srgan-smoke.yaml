extends: [sr/srgan, parts/smoke]
model:
  init_args: {width: 8, blocks: 1, discriminator_width: 4, lr: 3.0e-3, pretrain_steps: 4, adversarial_steps: 4}
data:
  init_args: {crop: 32}
