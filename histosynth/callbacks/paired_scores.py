"""PSNR, SSIM, MS-SSIM, RMSE and MAE during training and testing."""

from torch import Tensor

from data_modules.batches import Batch
from histosynth.callbacks.scoring import Scorer
from histosynth.metrics.paired import PAIRED_SCORES, paired_scores, summarise_paired
from histosynth.metrics.results import Results
from histosynth.metrics.rows import ImageRows


class PairedScores(Scorer):
    """Scores `generated` against `truth`, and beside it the output named `reference`, as in `bicubic_psnr`."""

    def __init__(self, reference: str) -> None:
        super().__init__()
        self.reference = reference
        self._reference_scores: dict[str, dict[str, float]] = {}  # By split: they never change.

    def start(self) -> None:
        names = ["generated"] if self.split in self._reference_scores else ["generated", self.reference]
        count = len(self.data.splits[self.split])
        self._rows = {name: ImageRows(count, len(PAIRED_SCORES)).to(self.task.device) for name in names}

    def update(self, batch: Batch, outputs: dict[str, Tensor]) -> None:
        for name, rows in self._rows.items():
            if "truth" in outputs:
                rows.update(batch["position"], paired_scores(outputs[name], outputs["truth"]))

    def finish(self) -> Results:
        scores, protocol = summarise_paired(self._rows["generated"].gather())
        reference = self._reference_scores.get(self.split)
        if reference is None:
            reference, _ = summarise_paired(self._rows[self.reference].gather(), f"{self.reference}_")
            if not self.task.trainer.sanity_checking:
                self._reference_scores[self.split] = reference
        gain = scores["psnr"] - reference[f"{self.reference}_psnr"]
        return Results(scores | reference | {"psnr_gain": gain}, protocol)
