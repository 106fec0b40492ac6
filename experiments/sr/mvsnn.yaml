about: MVSNN by 4, a support layer and a small network. This is our reconstruction.
extends: parts/sr-fitted
model:
  class_path: histosynth.tasks.sr.MVSNN
trainer:
  max_steps: 4900
