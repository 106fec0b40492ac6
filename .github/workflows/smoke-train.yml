# Smoke-trains on every push. To use it in your own repository, copy it, replace `pip install .` with
# `pip install git+<address of histosynth>`, and list your own config files under `recipe`.
name: smoke-train

on: [push, pull_request]

permissions:
  contents: read

jobs:
  smoke-train:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        recipe: [sr/fast-smoke, synthesis/fast-smoke, stain/fast-smoke, fundus/fast-smoke]
    env:
      RECIPE: ${{ matrix.recipe }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install torch torchvision --index-url https://download.pytorch.org/whl/cpu
      - run: pip install .
      # For your own images, add: --data ImageFolder --data.root DIR --data.limit 32
      - run: histosynth fit --config "$RECIPE" --trainer.devices 2 --run_dir runs/smoke
      - run: histosynth test runs/smoke
      - uses: actions/upload-artifact@v4
        with:
          name: scores-${{ strategy.job-index }}
          path: |
            runs/smoke/metrics.csv
            runs/smoke/scores.json
