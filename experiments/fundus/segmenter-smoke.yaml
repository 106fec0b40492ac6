extends: [fundus/segmenter, parts/fundus-smoke]
model:
  init_args: {vessel_widths: [8, 8], disc_widths: [4, 8, 8], window: 32, views: 1}
