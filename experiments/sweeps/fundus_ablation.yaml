description: The fundus VAE-GAN whole, without each of its parts, and as the baseline of Costa et al.
method: grid
command: [histosynth, fit, "${args}"]
parameters:
  config: {value: fundus/vae_gan}
  model.init_args:
    values:
      - {svv: true}
      - {svv: false}
      - {disc: false}
      - {schedule: alternate}
      - {svv: false, disc: false, schedule: alternate, kl_weight: 0, latent: 16}
