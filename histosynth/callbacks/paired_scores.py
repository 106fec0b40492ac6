"""PSNR, SSIM, MS-SSIM, RMSE and MAE during training and testing."""

from torch import Tensor

from data_modules.batches import Batch
from histosynth.callbacks.scoring import Scorer
from histosynth.metrics.paired import PAIRED_SCORES, paired_scores, summarise_paired
from histosynth.metrics.results import Results
from histosynth.metrics.rows import ImageRows


class PairedScores(Scorer):
    """Scores one of the task's outputs against another, for the images of a domain.

    Args:
        reference: An output to score beside it, which gives `bicubic_psnr`, for example, and `psnr_gain`.
    """

    def __init__(
        self, reference: str | None, domain: str = "image", output: str = "generated", truth: str = "truth"
    ) -> None:
        super().__init__()
        self.reference, self.domain, self.output, self.truth = reference, domain, output, truth
        self._reference_scores: dict[str, dict[str, float]] = {}  # By split: they never change.

    def start(self) -> None:
        names = [
            self.output,
            *([self.reference] if self.reference and self.split not in self._reference_scores else []),
        ]
        count = len(self.images(self.split, self.domain))
        self._rows = {name: ImageRows(count, len(PAIRED_SCORES)).to(self.task.device) for name in names}

    def update(self, batch: Batch, outputs: dict[str, Tensor]) -> None:
        for name, rows in self._rows.items() if self.domain in batch else ():
            rows.update(batch["position"], paired_scores(outputs[name], outputs[self.truth]))

    def finish(self) -> Results:
        prefix = "" if self.output == "generated" else f"{self.output}_"
        scores, protocol = summarise_paired(self._rows[self.output].gather(), prefix)
        if not self.reference:
            return Results(scores, protocol)
        reference = self._reference_scores.get(self.split)
        if reference is None:
            reference, _ = summarise_paired(self._rows[self.reference].gather(), f"{self.reference}_")
            if not self.task.trainer.sanity_checking:
                self._reference_scores[self.split] = reference
        gain = scores["psnr"] - reference[f"{self.reference}_psnr"]
        return Results(scores | reference | {"psnr_gain": gain}, protocol)
