"""FID, KID, IS, precision and recall during training and testing, and the usefulness of labelled samples."""

from data_modules.batches import class_indices
from data_modules.image_set import ImageSet
from histosynth.callbacks.features import cached_features, split_columns
from histosynth.callbacks.image_scores import ImageScorer, Route
from histosynth.callbacks.options import ScoreOptions
from histosynth.metrics.results import Results
from histosynth.metrics.sets import Features, add_set_intervals, set_scores, with_reference
from histosynth.metrics.usefulness import classifier_auc
from histosynth.nn.extractors import Extractor
from histosynth.tasks.sampling import Sampler


class SetScores(ImageScorer):
    """All set scores from one pass of one extractor, each beside its value for real images.

    Outputs other than `generated` get their name as a prefix.
    """

    def __init__(self, options: ScoreOptions, extractor: Extractor, route: Route) -> None:
        super().__init__(options, extractor, extractor.columns, route)
        self.extractor = extractor
        self._references: dict[str, tuple[Results | None, str]] = {}  # By split: they never change.

    def finish(self) -> Results:
        generated, suffix = split_columns(self.extractor, self.generated_rows()), self.extractor.suffix
        against = "train" if self.options.against == "train" else self.split
        real, real_fingerprint = self._described(self.subset(against))
        if self.route.output != "generated":
            return Results(set_scores(generated, real, suffix, f"{self.route.output}_").scores)
        results = set_scores(generated, real, suffix)
        results.protocol |= self.extractor.protocol | {
            "real_split": against,
            "real_fingerprint": real_fingerprint,
        }
        if self.split not in self._references:
            others, meaning = self._other_real_images(against, len(generated.vectors))
            stand_ins = self._features(others) if others and len(others) > 1 else None
            self._references[self.split] = set_scores(stand_ins, real, suffix, "real_") if stand_ins else None, meaning
        results = with_reference(results, *self._references[self.split])
        if self.split == "test":
            add_set_intervals(results, generated, real, suffix)
        if self.split == "test" and isinstance(self.task, Sampler) and self.task.classes:
            results.merge(self._usefulness(self.task, generated))
        return results

    def _other_real_images(self, against: str, count: int) -> tuple[ImageSet | None, str]:
        """Real images that stand in for the generated ones."""
        if "train" not in self.data.splits:
            return None, ""
        if against != "train":
            return self.subset("train", count=count), "training images in place of the generated ones"
        rest = self.subset("train", skip=self.most, count=count), "other training images in place of the generated ones"
        held_out = self.subset(self.split, count=count), f"{self.split} images in place of the generated ones"
        return max(rest, held_out, key=lambda choice: len(choice[0]))

    def _usefulness(self, task: Sampler, generated: Features) -> Results:
        name, count = f"usefulness_auc{self.extractor.suffix}", len(generated.vectors)
        test = self.subset("test")
        labels = class_indices(test, task.classes)
        if labels is None or (labels < 0).any() or len(labels.unique()) < 2:
            return Results(protocol={"left_out": {name: "needs test images of at least two of the model's classes"}})
        sources = {name: (generated.vectors, task.sample_labels(range(count)))}
        if "train" in self.data.splits:
            train = self.subset("train", count=count)
            sources[f"real_{name}"] = self._features(train).vectors, class_indices(train, task.classes)  # type: ignore[assignment]
        features = self._features(test).vectors.cpu()
        scores = {key: classifier_auc(x.cpu(), y, features, labels) for key, (x, y) in sources.items()}
        sizes = " or ".join(str(len(y)) for _, y in sources.values())
        method = (
            f"logistic regression on the extractor's features; trained on {sizes} images, tested on {len(test)} real"
        )
        return Results(scores, {"usefulness": method})

    def _features(self, images: ImageSet) -> Features:
        return self._described(images)[0]

    def _described(self, images: ImageSet) -> tuple[Features, str]:
        state = [(digest, self.data.eval_crop) for digest in images.digests.tolist()]
        return cached_features(self.extractor, lambda: self.pixels(images), state, state, self.task.device)
