"""Scoring a folder of images as a set."""

from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import Tensor

from data_modules.cache import file_state
from data_modules.errors import UserError
from data_modules.files import find_images
from data_modules.images import Pixels, read_image
from data_modules.parallel import threaded_map
from data_modules.subsets import shuffled_order
from data_modules.tensors import to_tensor
from histosynth.callbacks.features import cached_features, map_images, split_columns
from histosynth.callbacks.nearest_pairs import check_memorisation
from histosynth.callbacks.single_image import SingleImageScores
from histosynth.metrics.memorisation import signatures
from histosynth.metrics.results import Results
from histosynth.metrics.sets import Features, require_enough, set_scores, with_reference
from histosynth.nn.extractors import Extractor


class FolderSets:
    """Two folders, or seeded subsets of at most `samples` images of each."""

    def __init__(self, real: Path, generated: Path, samples: int | None, device: torch.device) -> None:
        if samples is not None and samples < 2:
            raise UserError("--samples must be at least 2.")
        self.device, self.real_folder = device, real.absolute()
        all_real, self.generated = _shuffled(find_images(real)), sorted(_shuffled(find_images(generated))[:samples])
        self.real = sorted(all_real[:samples])
        self.spare_real = sorted(all_real[len(self.real) :][: len(self.generated)])

    def set_scores(self, name: str, weights: str | None) -> Results:
        require_enough(len(self.generated), len(self.real))
        extractor = Extractor(name, weights)
        real, contents = self._real_features(extractor, self.real, "scored")
        generated = split_columns(extractor, self._map(extractor, self.generated))
        results = set_scores(generated, real, extractor.suffix)
        results.protocol |= extractor.protocol | {"real_fingerprint": contents}
        if 2 * len(self.spare_real) > len(self.real):
            sides, meaning = (self._real_features(extractor, self.spare_real, "spare")[0], real), "other real images"
        else:
            halves = torch.from_numpy(shuffled_order(len(self.real))).tensor_split(2)
            sides, meaning = (real.take(halves[0]), real.take(halves[1])), "two halves of the real images"
        reference = set_scores(*sides, extractor.suffix, "real_") if len(self.real) >= 4 else None
        return with_reference(results, reference, meaning)

    def single_image_scores(self, scores: SingleImageScores) -> Results:
        return scores.summarise(self._map(scores, self.generated), self._map(scores, self.real))

    def memorisation(self, train: Path, sheet: Path | None) -> Results:
        training = find_images(train)

        def pair(sample: int, position: int) -> tuple[Tensor, Tensor]:
            return to_tensor(read_image(self.generated[sample])), to_tensor(read_image(training[position]))

        samples, held_out = (self._map(signatures, files) for files in (self.generated, self.real))
        return check_memorisation(samples, held_out, _read(training), pair, sheet)

    def _map(self, function: Callable[[Tensor], Tensor], files: list[Path]) -> Tensor:
        return map_images(function, _read(files), len(files), self.device, "Scoring")

    def _real_features(self, extractor: Extractor, files: list[Path], part: str) -> tuple[Features, str]:
        state, slot = [file_state(file) for file in files], [self.real_folder, part, len(files)]
        return cached_features(extractor, lambda: _read(files), state, slot, self.device)


def _read(files: list[Path]) -> Iterator[Pixels]:
    return threaded_map(read_image, files)


def _shuffled(files: list[Path]) -> list[Path]:
    return [files[at] for at in shuffled_order(len(files))]
