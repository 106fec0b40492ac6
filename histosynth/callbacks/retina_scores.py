"""The fundus paper's evaluation, and the check that no patient's vessel tree is copied."""

import statistics
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from data_modules.fundus.base import CHANNELS
from data_modules.image_set import ImageSet
from data_modules.parallel import progress
from data_modules.png import write_png
from data_modules.subsets import shuffled_order
from data_modules.tensors import to_pixels, to_tensor
from histosynth.callbacks.nearest_pairs import check_memorisation
from histosynth.callbacks.options import ScoreOptions
from histosynth.callbacks.retina_charts import RetinaCharts
from histosynth.callbacks.retina_probes import confusion, segmenter_curves
from histosynth.callbacks.scoring import Scorer
from histosynth.callbacks.sheets import picture_sheet
from histosynth.metrics.filters import grey_levels
from histosynth.metrics.histograms import divergence, grey_histogram
from histosynth.metrics.memorisation import signatures
from histosynth.metrics.paired import PAIRED_SCORES, paired_scores
from histosynth.metrics.results import Results
from histosynth.metrics.sharpness import sharpness
from histosynth.metrics.vif import SMALLEST_SIDE, vif_table
from histosynth.tasks.fundus import RetinaSynthesis

_VIF_QUERIES, _SHEET_PAIRS = 32, 6


class RetinaScores(Scorer):
    """Each score comes with a `real_` one, in which training images stand in for the samples. The first rank works."""

    task: RetinaSynthesis

    def __init__(self, options: ScoreOptions, pictures: Path | None) -> None:
        super().__init__()
        self.options, self.pictures = options, pictures

    def finish(self) -> Results:
        if not self.task.trainer.is_global_zero:
            return Results()
        self._results, self._charts = Results(), RetinaCharts()
        test, train = self._real(self.data.splits["test"]), self.data.splits.get("train")
        sets = {"": self._samples()} | ({"real_": self._real(train)} if train else {})
        self._charts.histograms["real, held out"] = grey_histogram(test[:, :3])
        for prefix, retinas in sets.items():
            self._compare(prefix, retinas, test)
            self._segment(prefix, retinas[: min(map(len, sets.values()))], test)
        real = torch.cat([test, *list(sets.values())[1:]])
        self._classify("", real, sets[""])
        self._classify("real_", real[0::2], real[1::2])
        if train:
            self._search(sets[""], test, train)
        else:
            self._leave_out("vif_nearest, tree_memorised and their real_ scores", "need the run's own training images")
        if self.pictures:
            self._charts.write(self.pictures / "evaluation.png")
        self._results.protocol["judges"] = (
            f"{self.options.probe_steps} steps each; segmenters learn from {min(map(len, sets.values()))} pairs"
        )
        return self._results

    def _samples(self) -> Tensor:
        """With the channels of a batch. A sample's field is what is not black."""
        blocks = progress(torch.arange(self.options.samples).split(self.task.block), "Sampling", leave=False)
        samples = torch.cat([self.task.sample(numbers.tolist()).cpu() for numbers in blocks])
        field = (samples[:, :3].amax(1, keepdim=True) > 10) * torch.tensor(255, dtype=torch.uint8)
        return torch.cat([samples[:, :4], torch.zeros_like(field), field], dim=1)

    def _real(self, images: ImageSet) -> Tensor:
        return to_tensor(np.stack([images[at] for at in shuffled_order(len(images))[: self.options.samples].tolist()]))

    def _compare(self, prefix: str, retinas: Tensor, test: Tensor) -> None:
        results, charts, label = self._results, self._charts, "real" if prefix else "synthetic"
        images, half = retinas[:, :3], len(retinas) // 2
        pairings = {"ssim_to_real": (images, test[:, :3]), "ssim_within": (images[:half], images[half:])}
        for name, (first, second) in pairings.items():
            pairs = zip(first.split(1), second.split(1), strict=False) if len(first) else ()
            if values := [float(paired_scores(*pair)[0, PAIRED_SCORES.index("ssim")]) for pair in pairs]:
                results.add_mean(prefix + name, values)
                results.scores[f"{prefix}{name}_std"] = statistics.pstdev(values)
                charts.similarities[f"{label},\n{name.removeprefix('ssim_').replace('_', ' ')}"] = values
        charts.histograms[label] = grey_histogram(images)
        results.scores[f"{prefix}histogram_kl"] = divergence(
            charts.histograms["real, held out"], charts.histograms[label]
        )
        results.add_mean(f"{prefix}sharpness", [sharpness(grey_levels(x)[0].byte().numpy()) for x in images.split(1)])

    def _segment(self, prefix: str, retinas: Tensor, test: Tensor) -> None:
        curves = segmenter_curves(retinas, test, self.options.probe_steps, self.task.device)
        self._charts.curves[f"trained on {'real' if prefix else 'synthetic'} pairs"] = curves
        self._results.scores |= {
            f"{prefix}segmenter_auc": curves.auc,
            f"{prefix}segmenter_ap": curves.average_precision,
        }

    def _classify(self, prefix: str, real: Tensor, other: Tensor) -> None:
        if min(len(real), len(other)) < 2:
            return self._leave_out(f"{prefix}classifier_accuracy", "needs two images a side")
        counts = confusion(real, other, self.options.probe_steps, self.task.device)
        self._charts.confusions["other real" if prefix else "synthetic"] = counts
        (passed, accused), (missed, caught) = counts.tolist()
        scores = {
            "accuracy": (passed + caught) / (passed + accused + missed + caught),
            "precision": caught / max(1, caught + accused),
            "recall": caught / (caught + missed),
            "f1": 2 * caught / (2 * caught + accused + missed),
        }
        self._results.scores |= {f"{prefix}classifier_{name}": score for name, score in scores.items()}
        return None

    def _search(self, samples: Tensor, test: Tensor, train: ImageSet) -> None:
        """Held-out images are the reference here: they show how near an unrelated eye comes."""

        def training(position: int) -> Tensor:
            return to_tensor(train[position].copy())

        def tree(retinas: Tensor) -> Tensor:
            return retinas[..., [CHANNELS["vessels"]] * 3, :, :].gt(127).byte() * 255

        new, unseen = (torch.cat([signatures(tree(part)) for part in retinas.split(16)]) for retinas in (samples, test))
        trees = check_memorisation(
            new,
            unseen,
            (to_pixels(tree(training(at))) for at in range(len(train))),
            lambda sample, position: (tree(samples[sample]), tree(training(position))),
            self.pictures / "nearest-trees.png" if self.pictures else None,
        )
        trees.scores = {
            f"real_tree_{n[5:]}" if n.startswith("real_") else f"tree_{n}": s for n, s in trees.scores.items()
        }
        self._results.merge(trees)
        if self.task.size < SMALLEST_SIDE:
            return self._leave_out("vif_nearest", f"needs images of at least {SMALLEST_SIDE} px")
        references = torch.cat([grey_levels(training(at)[None, :3]).byte() for at in range(len(train))])
        for prefix, queries in (("real_", test[:_VIF_QUERIES, :3]), ("", samples[:_VIF_QUERIES, :3])):
            best, nearest = (
                vif_table(*(x.to(self.task.device) for x in (grey_levels(queries), references))).cpu().max(1)
            )
            self._results.add_mean(f"{prefix}vif_nearest", best.tolist())
        self._results.protocol["vif"] = f"four-scale pixel form on grey levels, for up to {_VIF_QUERIES} images a side"
        if self.pictures:
            closest = best.argsort(descending=True, stable=True)[:_SHEET_PAIRS]
            neighbours = torch.stack([training(at)[:3] for at in nearest[closest].tolist()])
            rows = {"samples of the highest VIF": queries[closest], "their nearest training images": neighbours}
            write_png(self.pictures / "nearest.png", picture_sheet(rows))
        return None

    def _leave_out(self, name: str, reason: str) -> None:
        self._results.merge(Results(protocol={"left_out": {name: reason}}))
