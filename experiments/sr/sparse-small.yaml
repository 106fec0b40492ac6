extends: [sr/sparse, parts/small]
model:
  init_args: {patches: 30000, atoms: 128, rounds: 20}
