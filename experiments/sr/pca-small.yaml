extends: [sr/pca, parts/small]
