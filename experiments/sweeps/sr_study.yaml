description: The eight methods of the super-resolution paper, and ours.
method: grid
metric: {name: val/psnr, goal: maximize}
command: [histosynth, fit, "${args}"]
parameters:
  config:
    values: [sr/bicubic, sr/pca, sr/regression, sr/sparse, sr/mvsnn, sr/srcnn, sr/autoencoder, sr/srgan, sr/fast]
