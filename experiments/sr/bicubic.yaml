about: Bicubic enlargement by 4, the reference for every other method.
extends: parts/sr
needs: SICAPv2 as downloaded, at --data.root.
model:
  class_path: histosynth.tasks.sr.Bicubic
data:
  init_args: {crop: 4}
trainer:
  max_steps: 1
