"""Which scores each task gets."""

from data_modules.base import ImageDataModule
from data_modules.errors import UserError
from histosynth.callbacks.image_scores import Route
from histosynth.callbacks.memorisation import Memorisation
from histosynth.callbacks.options import ScoreOptions
from histosynth.callbacks.paired_scores import PairedScores
from histosynth.callbacks.quality_scores import QualityScores
from histosynth.callbacks.scoring import Scorer
from histosynth.callbacks.set_scores import SetScores
from histosynth.callbacks.single_image import SingleImageScores
from histosynth.callbacks.stain_checks import StainChecks
from histosynth.metrics.sets import SET_SCORES
from histosynth.nn.extractors import CANONICAL, Extractor
from histosynth.runs.folder import RunFolder
from histosynth.runs.settings import Config
from histosynth.tasks import Task
from histosynth.tasks.sampling import Sampler
from histosynth.tasks.stain import StainTranslation


class Scoring:
    """Loads whatever a run's scores need, so that missing weights stop it before it trains."""

    def __init__(self, task: Task, config: Config) -> None:
        self.task, self.options = task, ScoreOptions(**config["scores"])
        options, (self.monitor, _) = self.options, task.monitor
        name = options.extractor or (CANONICAL if self.monitor in SET_SCORES else None)
        if (
            name
            and task.training_features
            and name.lower().partition(".")[0] == task.training_features.partition(".")[0]
        ):
            raise UserError(
                f"This model trains on the features of {name}, which would flatter it. Choose another extractor."
            )
        self.extractor = Extractor(name, options.weights) if name else None
        self.single_image = SingleImageScores(options.niqe, options.niqe_parameters, options.ma)
        if self.extractor and self.monitor in SET_SCORES:
            self.monitor += self.extractor.suffix

    def check(self, data: ImageDataModule, split: str) -> None:
        """Refuse a split that cannot be scored."""
        if not self.extractor:
            return
        if self.options.against == "train" and "train" not in data.splits:
            raise UserError("These are not the run's training images. Add --scores.against held_out.")
        real = "train" if self.options.against == "train" else split
        for name in {real} if isinstance(self.task, Sampler) else {real, split}:
            if min(map(len, data.splits[name].domains.values())) < 2:
                raise UserError(f"FID needs 2 or more real images, and the {name} split has 1. Give it more.")

    def for_validation(self, data: ImageDataModule) -> list[Scorer]:
        task, routes = self.task, [self._route]
        scorers: list[Scorer] = [PairedScores("bicubic")] if task.kind == "sr" else []
        if isinstance(task, StainTranslation):
            scorers.append(StainChecks(task.colours["target"][0][1:]))
            if data.splits["test"].domains["source"].shapes[0, 2] == 6:
                scorers.append(PairedScores("reinhard", "source"))
            if task.reverse_generator:
                scorers.append(PairedScores(None, "source", output="cycle", truth="input"))
                routes.append(Route("reverse", "target", "source"))
        return scorers + [SetScores(self.options, self.extractor, route) for route in routes if self.extractor]

    def for_test(self, data: ImageDataModule, folder: RunFolder | None) -> list[Scorer]:
        scorers = self.for_validation(data)
        if isinstance(self.task, StainTranslation) and self.extractor:
            scorers.append(SetScores(self.options, self.extractor, self._route._replace(output="reinhard")))
        if self.single_image.functions:
            scorers.append(QualityScores(self.options, self.single_image, self._route))
        if isinstance(self.task, Sampler):
            scorers.append(Memorisation(self.options, folder.path / "nearest.png" if folder else None))
        return scorers

    @property
    def _route(self) -> Route:
        return Route("generated", "source", "target") if isinstance(self.task, StainTranslation) else Route()
