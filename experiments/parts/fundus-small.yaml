extends: parts/small
needs: a folder with images/, vessels/ and discs/ at --data.root; downloads weights from huggingface.co.
data:
  class_path: FundusFolder
scores: {extractor: dinov2, samples: 256, val_samples: 64, against: train}
