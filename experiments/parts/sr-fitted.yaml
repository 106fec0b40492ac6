extends: parts/sr
needs: SICAPv2 as downloaded, at --data.root.
data:
  init_args: {batch_size: 16, crop: 64}
trainer:
  max_steps: 1
