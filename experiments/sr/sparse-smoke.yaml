extends: [sr/sparse, parts/sr-fitted-smoke]
model:
  init_args: {atoms: 32, rounds: 3, iterations: 15}
