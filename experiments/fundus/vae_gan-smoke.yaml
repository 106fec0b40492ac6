extends: [fundus/vae_gan, parts/fundus-synthesis-smoke]
model:
  init_args: {width: 4, latent: 8, lr: 2.0e-3}
trainer:
  check_val_every_n_epoch: null
