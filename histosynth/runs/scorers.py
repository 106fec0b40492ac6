"""Which scores each task gets."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from data_modules.base import ImageDataModule
from data_modules.errors import UserError
from histosynth.callbacks.image_scores import Route
from histosynth.callbacks.memorisation import Memorisation
from histosynth.callbacks.options import ScoreOptions
from histosynth.callbacks.paired_scores import PairedScores
from histosynth.callbacks.quality_scores import QualityScores
from histosynth.callbacks.retina_scores import RetinaScores
from histosynth.callbacks.scoring import Scorer
from histosynth.callbacks.segmentation_scores import SegmentationScores
from histosynth.callbacks.set_scores import SetScores
from histosynth.callbacks.single_image import SingleImageScores
from histosynth.callbacks.stain_checks import StainChecks
from histosynth.metrics.sets import SET_SCORES
from histosynth.nn.extractors import CANONICAL, Extractor
from histosynth.runs.folder import RunFolder
from histosynth.runs.settings import Config
from histosynth.tasks import Task
from histosynth.tasks.fundus import RetinaSynthesis, Segmenter
from histosynth.tasks.sampling import Sampler
from histosynth.tasks.sr import SuperResolution
from histosynth.tasks.stain import StainTranslation


class _Plan(NamedTuple):
    """A task's own scorers, and the outputs whose sets are scored, the main one first. `test` adds the others."""

    scorers: tuple[Scorer, ...] = ()
    routes: tuple[Route, ...] = (Route(),)
    test_scorers: tuple[Scorer, ...] = ()
    test_routes: tuple[Route, ...] = ()


def _stain(task: StainTranslation, data: ImageDataModule, options: ScoreOptions, pictures: Path | None) -> _Plan:
    scorers: list[Scorer] = [StainChecks(task.colours["target"][0][1:])]
    routes = [Route("generated", "source", "target")]
    if data.has_partners:
        scorers.append(PairedScores("reinhard", "source"))
    if task.reverse_generator:
        scorers.append(PairedScores(None, "source", output="cycle", truth="input"))
        routes.append(Route("reverse", "target", "source"))
    return _Plan(tuple(scorers), tuple(routes), test_routes=(Route("reinhard", "source", "target"),))


_PLANS: dict[type[Task], Callable[[Any, ImageDataModule, ScoreOptions, Path | None], _Plan]] = {
    SuperResolution: lambda *_: _Plan((PairedScores("bicubic"),)),
    StainTranslation: _stain,
    Segmenter: lambda *_: _Plan((SegmentationScores(),), routes=()),
    RetinaSynthesis: lambda task, data, options, pictures: _Plan(test_scorers=(RetinaScores(options, pictures),)),
    Sampler: lambda task, data, options, pictures: _Plan(test_scorers=(Memorisation(options, pictures),)),
    Task: lambda *_: _Plan(),
}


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
        plan = self._plan(data, None)
        return [*plan.scorers, *self._set_scores(plan.routes)]

    def for_test(self, data: ImageDataModule, folder: RunFolder | None) -> list[Scorer]:
        plan = self._plan(data, folder.path if folder else None)
        scorers = [*plan.scorers, *self._set_scores(plan.routes + plan.test_routes), *plan.test_scorers]
        if self.single_image.functions and plan.routes:
            scorers.append(QualityScores(self.options, self.single_image, plan.routes[0]))
        return scorers

    def _plan(self, data: ImageDataModule, pictures: Path | None) -> _Plan:
        plan = next(_PLANS[base] for base in type(self.task).__mro__ if base in _PLANS)
        return plan(self.task, data, self.options, pictures)

    def _set_scores(self, routes: tuple[Route, ...]) -> list[Scorer]:
        return [SetScores(self.options, self.extractor, route) for route in routes if self.extractor]
