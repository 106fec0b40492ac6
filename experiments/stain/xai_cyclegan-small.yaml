extends: [stain/xai_cyclegan, parts/stain-small]
model:
  init_args: {width: 16, blocks: 3, lr: 4.0e-4, discriminator_lr: 2.0e-4}
trainer:
  max_steps: 4000
