"""The memorisation check in `test`."""

from pathlib import Path

from torch import Tensor

from data_modules.batches import centre_crop
from data_modules.tensors import to_tensor
from histosynth.callbacks.features import map_images
from histosynth.callbacks.image_scores import ImageScorer, Route
from histosynth.callbacks.nearest_pairs import check_memorisation
from histosynth.callbacks.options import ScoreOptions
from histosynth.metrics.memorisation import SIGNATURE_LENGTH, signatures
from histosynth.metrics.results import Results
from histosynth.tasks.sampling import Sampler


class Memorisation(ImageScorer):
    """Runs the check on a sampler's samples in `test`."""

    def __init__(self, options: ScoreOptions, pictures: Path | None) -> None:
        super().__init__(options, signatures, SIGNATURE_LENGTH, Route())
        self.sheet = pictures / "nearest.png" if pictures else None

    def finish(self) -> Results:
        task, train, side = self.task, self.data.splits.get("train"), self.data.eval_crop
        assert isinstance(task, Sampler)
        if train is None:
            return Results(protocol={"left_out": {"memorised": "needs the run's own training images"}})
        if train.shapes[:, :2].max() > task.size:
            return Results(protocol={"left_out": {"memorised": "cannot search random crops of larger images"}})

        def pair(sample: int, position: int) -> tuple[Tensor, Tensor]:
            return task.sample([sample])[0], to_tensor(centre_crop(train[position], side).copy())

        samples, held_out = self.generated_rows(), self.subset(self.split)
        unseen = map_images(signatures, self.pixels(held_out), len(held_out), task.device, "Held-out images")
        sheet = self.sheet if task.trainer.is_global_zero else None
        return check_memorisation(samples, unseen, self.pixels(train), pair, sheet)
