extends: [sr/bicubic, parts/smoke]
trainer:
  max_steps: 1
