extends: parts/smoke
model:
  init_args: {patches: 2000}
data:
  init_args: {size: 64}
trainer:
  max_steps: 1
