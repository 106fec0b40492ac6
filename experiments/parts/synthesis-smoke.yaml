extends: parts/smoke
model:
  init_args: {size: 32}
data:
  init_args: {size: 32}
scores: {extractor: random, samples: 24, val_samples: 8, against: held_out, niqe: false}
