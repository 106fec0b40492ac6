extends: parts/fundus-smoke
scores: {extractor: random, samples: 8, val_samples: 4, probe_steps: 4}
