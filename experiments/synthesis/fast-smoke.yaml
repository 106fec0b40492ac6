extends: [synthesis/fast, parts/synthesis-smoke]
model:
  init_args:
    widths: [16, 16]
    backbone: test_resnet
    backbone_weights: random
    feature_channels: [32, 48]
    head_width: 16
    lr: 3.0e-3
    discriminator_lr: 3.0e-3
