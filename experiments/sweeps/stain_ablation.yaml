description: xAI-CycleGAN whole, and without each of its parts.
method: grid
command: [histosynth, fit, "${args}"]
parameters:
  config: {value: stain/xai_cyclegan}
  model.init_args:
    values:
      - {attention: true}
      - {attention: false}
      - {context_weight: 0}
      - {explanation: false}
      - {bilateral: false}
      - {unsharp: false}
