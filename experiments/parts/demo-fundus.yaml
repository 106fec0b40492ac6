extends: fundus/fast-smoke
model:
  init_args: {widths: [16, 24, 32], window: 64}
data:
  init_args: {count: 64, size: 192, resize: 192}
scores: {samples: 32, val_samples: 16, probe_steps: 100}
trainer:
  max_steps: 300
  val_check_interval: 100
  log_every_n_steps: 20
checkpoint: {every_steps: null}
