about: The hybrid spatial and frequency GAN, as published.
needs: PCam200 as downloaded, at --data.root; a GPU; downloads the FID weights and NIQE's parameters.
extends: parts/synthesis
model:
  class_path: histosynth.tasks.synthesis.HybridGAN
data:
  class_path: PCam200
  init_args: {batch_size: 8, limit: 2000, balance: true}
scores: {against: train, niqe: true}
trainer:
  max_steps: 100000
