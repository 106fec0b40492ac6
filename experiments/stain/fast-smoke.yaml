extends: [stain/fast, parts/stain-smoke]
model:
  init_args: {width: 8, blocks: 1, backbone: test_resnet, backbone_weights: random, feature_channels: [32, 48], lr: 3.0e-3}
