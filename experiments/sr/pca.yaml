about: Principal-component regression by 4, in closed form.
extends: parts/sr-fitted
model:
  class_path: histosynth.tasks.sr.PCA
