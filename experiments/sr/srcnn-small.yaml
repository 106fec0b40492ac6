extends: [sr/srcnn, parts/sr-comparator-small]
model:
  init_args:
    generator:
      init_args: {width: 32}
