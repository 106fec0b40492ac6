extends: [sr/autoencoder, parts/sr-comparator-small]
model:
  init_args:
    generator:
      init_args: {width: 16}
