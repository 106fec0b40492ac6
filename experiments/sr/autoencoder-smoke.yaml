extends: [sr/autoencoder, parts/sr-comparator-smoke]
