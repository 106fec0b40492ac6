extends: [sr/mvsnn, parts/sr-fitted-smoke]
model:
  init_args: {centres: 16}
trainer:
  max_steps: 12
