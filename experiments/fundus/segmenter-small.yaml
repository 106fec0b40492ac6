extends: [fundus/segmenter, parts/small]
needs: a folder with images/, and vessels/ or discs/, at --data.root.
model:
  init_args: {vessel_widths: [16, 32, 48, 64], disc_widths: [16, 16, 32, 48, 64], window: 96}
data:
  class_path: FundusFolder
  init_args: {batch_size: 2}
trainer:
  max_steps: 3000
