extends: [sr/srcnn, parts/sr-comparator-smoke]
