extends: [sr/regression, parts/small]
