seed_everything: 0
trainer:
  accelerator: auto
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: 32-true
  logger: null
  callbacks: null
  fast_dev_run: false
  max_epochs: null
  min_epochs: null
  max_steps: 6
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: 6
  check_val_every_n_epoch: null
  num_sanity_val_steps: 0
  log_every_n_steps: 2
  enable_checkpointing: null
  enable_progress_bar: null
  enable_model_summary: null
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: true
  inference_mode: true
  use_distributed_sampler: true
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
model:
  class_path: histosynth.tasks.stain.CycleGAN
  init_args:
    width: 1
    blocks: 1
    lr: 0.001
    cycle_weight: 10.0
    identity_weight: 5.0
    pool_size: 1
    decay_from: 100000
    decay_steps: 100000
    colours:
      source:
      - - 71.37
        - 31.37
        - -25.57
      - - 14.97
        - 15.1
        - 12.13
      target:
      - - 84.61
        - 4.8
        - -7.35
      - - 12.83
        - 5.11
        - 9.85
data:
  class_path: data_modules.stain_phantoms.StainPhantoms
  init_args:
    count: 48
    size: 64
    batch_size: 2
    crop: 32
    eval_crop: null
    resize: null
    microns_per_pixel: null
    align: 1
    symmetry: flips
    augment: null
    limit: null
    balance: false
    val_fraction: 0.1
    test_fraction: 0.2
    split_seed: 0
    num_workers: null
recipe: stain/cyclegan-smoke
scores:
  extractor: random
  weights: null
  samples: 2000
  val_samples: 2000
  against: held_out
  niqe: false
  niqe_parameters: null
  ma: false
  probe_steps: 400
checkpoint:
  every_steps: 3
  every_seconds: 300
wandb:
  mode: null
  project: null
  entity: null
  group: null
