"""The charts of the fundus evaluation."""

from dataclasses import dataclass, field
from pathlib import Path

from torch import Tensor

from data_modules.files import atomic_write
from histosynth.metrics.segmentation import Curves


@dataclass
class RetinaCharts:
    """What was measured, by the label that it gets."""

    curves: dict[str, Curves] = field(default_factory=dict)
    confusions: dict[str, Tensor] = field(default_factory=dict)
    similarities: dict[str, list[float]] = field(default_factory=dict)
    histograms: dict[str, Tensor] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        from matplotlib.figure import Figure

        figure = Figure((15, 9), layout="constrained")
        (roc, precision, boxes), (levels, *matrices) = figure.subplots(2, 3)
        for label, curves in self.curves.items():
            roc.plot(curves.false_positive_rate, curves.recall, label=f"{label}: {curves.auc:.3f}")
            precision.plot(curves.recall, curves.precision, label=f"{label}: {curves.average_precision:.3f}")
        roc.set(title="Vessel segmenter on real images: ROC", xlabel="false positive rate", ylabel="recall")
        precision.set(title="The same: precision and recall", xlabel="recall", ylabel="precision")
        for label, shares in self.histograms.items():
            levels.semilogy(shares, label=label)
        levels.set(title="Grey levels", xlabel="level", ylabel="share of pixels")
        for axes in (roc, precision, levels):
            axes.legend()
        boxes.boxplot(list(self.similarities.values()))
        boxes.set(title="SSIM of unrelated pairs", xticklabels=list(self.similarities))
        for axes in matrices[len(self.confusions) :]:
            axes.set_axis_off()
        for axes, (label, counts) in zip(matrices, self.confusions.items(), strict=False):
            axes.imshow(counts.numpy(), cmap="Blues", vmin=0, vmax=2 * counts.max())
            axes.set(title=f"Classifier: real or {label}?", xlabel="called", ylabel="truth")
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_ticks([0, 1], ["real", label])
            for at, count in enumerate(counts.flatten().tolist()):
                axes.text(at % 2, at // 2, str(count), ha="center", va="center", size=18)
        with atomic_write(path) as file:
            figure.savefig(file, format="png", dpi=90)
