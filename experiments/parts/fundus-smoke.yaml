extends: parts/smoke
data:
  class_path: RetinaPhantoms
  init_args: {size: 64, resize: 64}
