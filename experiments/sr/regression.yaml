about: Ridge regression by 4 on second derivatives, in closed form.
extends: parts/sr-fitted
model:
  class_path: histosynth.tasks.sr.Regression
