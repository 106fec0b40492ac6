extends: [sr/bicubic, parts/small]
