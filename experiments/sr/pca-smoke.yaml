extends: [sr/pca, parts/sr-fitted-smoke]
