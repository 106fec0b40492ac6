extends: [stain/xai_cyclegan, parts/stain-smoke]
model:
  init_args: {width: 4, blocks: 1, lr: 2.0e-3, discriminator_lr: 1.0e-3, pool_size: 4}
