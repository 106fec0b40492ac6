"""A segmenter's scores during training and testing."""

from typing import cast

import torch
from torch import Tensor

from data_modules.batches import Batch
from data_modules.fundus.base import SECOND_OBSERVER, FundusData
from histosynth.callbacks.scoring import Scorer
from histosynth.metrics.results import Results
from histosynth.metrics.rows import ImageRows
from histosynth.metrics.segmentation import BINS, Curves, dice, logit_counts
from histosynth.tasks.fundus import Segmenter


class SegmentationScores(Scorer):
    """Dice for each photograph, and ROC AUC over all their pixels, of the very masks that `annotate` would write."""

    task: Segmenter

    def start(self) -> None:
        count = len(self.images(self.split, "image"))
        self._rows = {kind: ImageRows(count, 2 + 2 * BINS).to(self.task.device) for kind in self.task.masks}

    def update(self, batch: Batch, outputs: dict[str, Tensor]) -> None:
        records = self.images(self.split, "image").records
        for position, planes in zip(batch["position"], outputs["logits"], strict=True):
            retina = cast(FundusData, self.data).read(records[int(position)])
            given = {kind: torch.from_numpy(mask[retina.masks["field"]]) for kind, mask in retina.masks.items()}
            for kind, arrays in self.task.at_own_size(planes, retina).items():
                logits, found = (torch.from_numpy(array[retina.masks["field"]]) for array in arrays)
                second = given.get(SECOND_OBSERVER) if kind == "vessels" else None
                overlaps = [dice(found, given[kind]), torch.nan if second is None else dice(second, given[kind])]
                row = torch.cat([torch.tensor(overlaps), logit_counts(logits, given[kind])])
                self._rows[kind].update(position, row.to(position.device))

    def finish(self) -> Results:
        results, tables = Results(), {kind: rows.gather() for kind, rows in self._rows.items()}
        results.add_mean("dice", torch.stack([table[:, 0] for table in tables.values()]).mean(0).tolist())
        for kind, table in tables.items():
            results.add_mean(f"{kind}_dice", table[:, 0].tolist())
            results.scores[f"{kind}_auc"] = Curves.of(table[:, 2:].double().sum(0)).auc
            if table[:, 1].isfinite().all():
                results.add_mean(f"observer_{kind}_dice", table[:, 1].tolist())
        return results
