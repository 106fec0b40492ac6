needs: slides or tiles named like 4_HE.vsi and 4_p63.vsi, at --data.root; a GPU; downloads weights.
data:
  class_path: VSITiles
  init_args: {batch_size: 1, crop: 256, symmetry: flips, test_fraction: 0.2}
trainer:
  val_check_interval: 5000
  log_every_n_steps: 100
