extends: [stain/cyclegan, parts/stain-smoke]
model:
  init_args: {width: 8, blocks: 1, lr: 1.0e-3, pool_size: 4}
