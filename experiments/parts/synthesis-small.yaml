extends: parts/small
needs: a folder of images at --data.root; downloads weights from huggingface.co.
model:
  init_args: {size: 96}
scores: {extractor: dinov2, samples: 1000, val_samples: 256, against: held_out, niqe: false}
