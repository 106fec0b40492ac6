extends: [sr/fast, parts/smoke]
model:
  init_args:
    warmup_steps: 2
    lr: 5.0e-3
    generator:
      init_args: {width: 16, depth: 2}
data:
  init_args: {crop: 64}
