about: U-Nets that find vessels, the optic disc or both, for `annotate`.
needs: DRIVE as downloaded, at --data.root; a GPU.
model:
  class_path: histosynth.tasks.fundus.Segmenter
data:
  class_path: DRIVE
  init_args: {batch_size: 8, resize: 768}
trainer:
  max_steps: 10000
  val_check_interval: 1000
