needs: Messidor as unpacked at --data.root, and its masks from `annotate` at --data.masks; a GPU; downloads weights.
data:
  class_path: Messidor
  init_args: {resize: 256}
scores: {samples: 1000, val_samples: 500}
