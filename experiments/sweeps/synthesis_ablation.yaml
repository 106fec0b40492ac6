description: The hybrid GAN without its window mixing, its spectral filtering, or both.
method: grid
command: [histosynth, fit, "${args}"]
parameters:
  config: {value: synthesis/hybrid}
  model.varied_windows: {values: [true, false]}
  model.spectral: {values: [true, false]}
