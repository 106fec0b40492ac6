extends: parts/smoke
model:
  init_args:
    lr: 3.0e-3
    generator:
      init_args: {width: 8}
data:
  init_args: {size: 64, crop: 32}
