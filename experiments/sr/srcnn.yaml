about: SRCNN by 4.
extends: parts/sr-comparator
model:
  init_args:
    generator:
      class_path: histosynth.tasks.sr.SRCNN
