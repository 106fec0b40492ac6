extends: parts/small
needs: two folders of images, at --data.source and --data.target; downloads weights from huggingface.co.
data:
  class_path: UnpairedFolders
  init_args: {crop: 64, eval_crop: 128, symmetry: turns}
scores: {extractor: dinov2, samples: 1000, val_samples: 64}
trainer:
  max_epochs: null
  val_check_interval: 1000
