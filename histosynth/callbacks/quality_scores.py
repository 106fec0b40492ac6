"""NIQE and Ma in `test`."""

from histosynth.callbacks.features import map_images
from histosynth.callbacks.image_scores import ImageScorer, Route
from histosynth.callbacks.options import ScoreOptions
from histosynth.callbacks.single_image import SingleImageScores
from histosynth.metrics.results import Results


class QualityScores(ImageScorer):
    """The single-image scores of the generated images, and of the real ones beside them."""

    def __init__(self, options: ScoreOptions, scores: SingleImageScores, route: Route) -> None:
        super().__init__(options, scores, len(scores.functions), route)
        self.scores = scores

    def finish(self) -> Results:
        generated, real = self.generated_rows(), self.subset(self.split)
        return self.scores.summarise(
            generated, map_images(self.scores, self.pixels(real), len(real), self.task.device, "Real images")
        )
