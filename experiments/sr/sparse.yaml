about: Sparse coding by 4 on coupled dictionaries.
extends: parts/sr-fitted
model:
  class_path: histosynth.tasks.sr.SparseCoding
