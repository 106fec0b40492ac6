extends: [synthesis/hybrid, parts/synthesis-smoke]
model:
  init_args: {width: 16, fuse_up_to: 16, lr: 2.0e-3, discriminator_lr: 2.0e-3, r1_weight: 0.1, r1_every: 4, average_power: 7}
