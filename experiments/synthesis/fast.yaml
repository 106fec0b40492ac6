about: Our small generator against a discriminator on frozen ResNet features.
needs: PCam's HDF5 files at --data.root (or --data.download true); a GPU; downloads the FID weights and a ResNet.
extends: parts/synthesis
model:
  class_path: histosynth.tasks.synthesis.ProjectedGAN
data:
  class_path: PCam
  init_args: {batch_size: 32}
trainer:
  max_steps: 100000
