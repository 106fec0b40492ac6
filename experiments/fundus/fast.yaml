about: Our vessel trees, grown by fitted rules, and a U-Net that paints them.
extends: parts/fundus
model:
  class_path: histosynth.tasks.fundus.GrownRetinas
data:
  init_args: {batch_size: 16, symmetry: none}
trainer:
  max_steps: 20000
  val_check_interval: 2000
