about: A convolutional autoencoder by 4, with skips.
extends: parts/sr-comparator
model:
  init_args:
    generator:
      class_path: histosynth.tasks.sr.Autoencoder
