extends: [stain/cyclegan, parts/stain-small]
model:
  init_args: {width: 24, blocks: 4, decay_from: null}
trainer:
  max_steps: 7000
