extends: parts/smoke
data:
  class_path: StainPhantoms
  init_args: {count: 48, size: 64, crop: 32, batch_size: 2}
scores: {extractor: random}
