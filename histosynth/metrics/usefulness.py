"""How well a classifier that learns from one set of images does on another."""

import torch
from torch import Tensor
from torch.nn import functional as F

_PENALTY = 0.3


def classifier_auc(features: Tensor, labels: Tensor, test_features: Tensor, test_labels: Tensor) -> float:
    """Fit logistic regression on standardised features, and return its ROC AUC, averaged over the test classes."""
    from torchmetrics.functional.classification import binary_auroc

    features, test_features = features.double(), test_features.double()
    mean, spread = features.mean(0), features.std(0).clamp(min=1e-6)
    inputs, classes = (features - mean) / spread, int(max(labels.max(), test_labels.max())) + 1
    weight, bias = (
        inputs.new_zeros(classes, inputs.shape[1]).requires_grad_(),
        inputs.new_zeros(classes).requires_grad_(),
    )
    solver = torch.optim.LBFGS([weight, bias], max_iter=300, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        solver.zero_grad()
        value = F.cross_entropy(F.linear(inputs, weight, bias), labels) + _PENALTY * weight.square().sum()
        value.backward()
        return value

    with torch.enable_grad():
        solver.step(loss)
    chances = F.linear((test_features - mean) / spread, weight, bias).detach().softmax(1)
    return float(torch.stack([binary_auroc(chances[:, c], test_labels == c) for c in test_labels.unique()]).mean())
