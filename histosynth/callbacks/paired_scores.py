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
        self._references: dict[str, Tensor] = {}  # By split: they never change.

    def start(self) -> None:
        names = [
            self.output,
            *([self.reference] if self.reference and self.split not in self._references else []),
        ]
        count = len(self.images(self.split, self.domain))
        self._rows = {name: ImageRows(count, len(PAIRED_SCORES)).to(self.task.device) for name in names}

    def update(self, batch: Batch, outputs: dict[str, Tensor]) -> None:
        for name, rows in self._rows.items() if self.domain in batch else ():
            rows.update(batch["position"], paired_scores(outputs[name], outputs[self.truth]))

    def finish(self) -> Results:
        rows = self._rows[self.output].gather()
        results = summarise_paired(rows, "" if self.output == "generated" else f"{self.output}_")
        if self.reference:
            reference = self._references.get(self.split)
            if reference is None:
                reference = self._rows[self.reference].gather()
                if not self.task.trainer.sanity_checking:
                    self._references[self.split] = reference
            results.merge(summarise_paired(reference, f"{self.reference}_"))
            results.add_mean("psnr_gain", (rows.double() - reference)[:, PAIRED_SCORES.index("psnr")].tolist())
        return results
