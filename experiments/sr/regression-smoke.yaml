extends: [sr/regression, parts/sr-fitted-smoke]
