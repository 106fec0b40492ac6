extends: [sr/mvsnn, parts/small]
