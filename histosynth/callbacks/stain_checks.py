"""The medical checks of stain translation, during training and testing."""

import logging

from torch import Tensor

from data_modules.batches import Batch
from histosynth.callbacks.scoring import Scorer
from histosynth.metrics.positive_nuclei import positive_counts
from histosynth.metrics.results import Results
from histosynth.metrics.rows import ImageRows
from histosynth.metrics.stain_checks import STAIN_COLUMNS, stain_rows, summarise_stain

log = logging.getLogger("histosynth")


class StainChecks(Scorer):
    """Structure, glass and colour of the source-to-target direction; with true partners, also the positive nuclei."""

    def __init__(self, target_chroma: list[float]) -> None:
        super().__init__()
        self.target_chroma = target_chroma

    def start(self) -> None:
        count = len(self.images(self.split, "source"))
        self._rows, self._positives = (ImageRows(count, width).to(self.task.device) for width in (STAIN_COLUMNS, 4))

    def update(self, batch: Batch, outputs: dict[str, Tensor]) -> None:
        if "input" in outputs:
            images = (outputs[name] for name in ("input", "generated", "half_glass", "half_glass_generated"))
            self._rows.update(batch["position"], stain_rows(*images))
        if "truth" in outputs:
            self._positives.update(batch["position"], positive_counts(outputs["generated"], outputs["truth"]))

    def finish(self) -> Results:
        results, failed = summarise_stain(self._rows.gather(), self.target_chroma)
        true, found, drawn, right = self._positives.gather().sum(0).tolist()
        if true:
            results.scores |= {"positives_true": true, "positives_found": found, "positives_invented": drawn - right}
        if failed and self.split == "test" and self.task.trainer.is_global_zero:
            log.warning("This model changes the tissue. Failed checks: %s.", ", ".join(failed))
        return results
