extends: [fundus/fast, parts/fundus-synthesis-smoke]
model:
  init_args:
    widths: [8, 8]
    window: 32
    views: 1
    backbone: test_resnet
    backbone_weights: random
    feature_channels: [32, 48]
    head_width: 16
