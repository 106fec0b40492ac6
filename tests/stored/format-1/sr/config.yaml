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
  class_path: histosynth.tasks.sr.SupervisedSR
  init_args:
    generator:
      class_path: histosynth.tasks.sr.CompactNetwork
      init_args:
        width: 2
        depth: 1
        scale: 4
    optimizer: adam
    lr: 0.005
    warmup_steps: 2
    decay_after: 200
    average_power: 4.0
data:
  class_path: data_modules.tissue_phantoms.TissuePhantoms
  init_args:
    count: 24
    size: 32
    batch_size: 4
    crop: 32
    eval_crop: null
    resize: null
    microns_per_pixel: null
    align: 4
    symmetry: turns
    augment: null
    limit: null
    balance: false
    val_fraction: 0.1
    test_fraction: 0.15
    split_seed: 0
    num_workers: null
recipe: sr/fast-smoke
scores:
  extractor: null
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
