"""Scores of predicted masks. Curves come from histograms of logits, so that images add up in constant memory."""

from typing import NamedTuple

import torch
from torch import Tensor

BINS, _LARGEST_LOGIT = 2048, 16


def dice(found: Tensor, truth: Tensor) -> float:
    """Twice the overlap of two boolean masks, over their total area."""
    return float(2 * (found & truth).sum() / (found.sum() + truth.sum()).clamp(min=1))


def logit_counts(logits: Tensor, truth: Tensor) -> Tensor:
    """`2 * BINS` counts: the histogram of the negatives' logits, then that of the positives'."""
    bins = ((logits.float() / _LARGEST_LOGIT + 1) * (BINS / 2)).clamp(0, BINS - 1).long()
    return torch.bincount((bins + BINS * truth).flatten(), minlength=2 * BINS)


class Curves(NamedTuple):
    """The ROC and precision-recall curves, from the strictest threshold to the loosest."""

    false_positive_rate: Tensor
    recall: Tensor
    precision: Tensor

    @classmethod
    def of(cls, counts: Tensor) -> "Curves":
        by_bin = counts.cpu().double().view(2, BINS).flip(1)
        false, true = torch.cat([by_bin.new_zeros(2, 1), by_bin[:, by_bin.sum(0) > 0].cumsum(1)], dim=1)
        return cls(false / false[-1].clamp(min=1), true / true[-1].clamp(min=1), (true / (true + false)).nan_to_num(1))

    @property
    def auc(self) -> float:
        return float(torch.trapezoid(self.recall, self.false_positive_rate))

    @property
    def average_precision(self) -> float:
        return float(self.recall.diff() @ self.precision[1:])
