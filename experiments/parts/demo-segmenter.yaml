extends: fundus/segmenter-smoke
model:
  init_args: {vessel_widths: [12, 16], disc_widths: [8, 12, 16], window: 64}
data:
  init_args: {count: 40, size: 192, resize: 192}
trainer:
  max_steps: 200
  val_check_interval: 50
  log_every_n_steps: 10
checkpoint: {every_steps: null}
