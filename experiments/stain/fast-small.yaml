extends: [stain/fast, parts/stain-small]
model:
  init_args: {width: 16, blocks: 2}
trainer:
  max_steps: 6000
