"""Drawing images from a trained synthesis model."""

import json
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from data_modules.errors import UserError, name_some, require_positive
from data_modules.files import refuse_existing, write_text
from data_modules.images import Pixels
from data_modules.parallel import progress, threaded_map
from data_modules.png import write_png
from data_modules.tensors import to_pixels
from histosynth.inference.model import Model
from histosynth.nn.pixels import from_signed
from histosynth.tasks.sampling import Sampler

_OUTPUT_NAME = re.compile(r"\d{6,}\.png|labels\.json")


class ImageGenerator(Model):
    """Image n of a seed is always the same, whatever the count and the batch size."""

    task: Sampler

    @property
    def classes(self) -> list[str]:
        """The class names of a conditional model; otherwise empty."""
        return self.task.classes

    def probe(self) -> Tensor:
        numbers = range(min(8, self.task.block))
        labels = self.task.sample_labels(numbers).to(self.device) if self.classes else None
        return self.network(self.task.sample_latents(numbers).to(self.device), labels, 1.0).clamp(-1, 1) / 2 + 0.5

    def generate(self, count: int, **options: Any) -> Tensor:
        """Draw `count` uint8 RGB images, channels first. `options` are those of `stream`."""
        return torch.cat([images[:, :3] for images, _ in self.stream(count, **options)])

    def stream(
        self,
        count: int,
        *,
        seed: int = 0,
        label: str | int | None = None,
        truncation: float = 1,
        interpolate: int = 0,
        batch_size: int | None = None,
        **controls: Any,
    ) -> Iterator[tuple[Tensor, list[str]]]:
        """Yield images in batches, with their class names if there are any.

        Args:
            count: How many in all.
            seed: Chooses the sequence of images.
            label: A class name or index. By default, classes are drawn in the training set's proportions.
            truncation: Below 1, trades variety for typical images.
            interpolate: Put this many in-between images after each image of the sequence, leading to the next.
            batch_size: Images per yield. The network always runs on the same blocks, so this changes no pixel.
            controls: What else the task's model takes, such as a fundus model's `tau`.
        """
        require_positive(count=count, batch_size=batch_size)
        if seed < 0 or interpolate < 0 or not 0 <= truncation <= 2:
            raise UserError("seed and interpolate must be zero or more, and truncation between 0 and 2.")
        index, steer = self._class_index(label), self._steering(**controls)
        firsts = range(0, count, self.task.block)
        blocks = (self._block(first, seed, index, truncation, interpolate, steer(first)) for first in firsts)
        return _rebatched(blocks, count, batch_size or self.task.block)

    def generate_files(self, count: int, out: str | Path, overwrite: bool = False, **options: Any) -> Path:
        """Write `000000.png` and on, and for a conditional model `labels.json`. `options` are those of `stream`."""
        out, batches = Path(out), self.stream(count, **options)
        folders = {out / folder: channels for folder, channels in self._folders.items()}
        earlier = sorted(file for folder in folders for file in folder.glob("*") if _OUTPUT_NAME.fullmatch(file.name))
        refuse_existing(earlier, overwrite)
        for file in earlier:  # Leftovers of a longer set would be taken for part of this one.
            file.unlink()
        names: list[str] = []

        def all_images() -> Iterator[Pixels]:
            for images, classes in batches:
                names.extend(classes)
                yield from to_pixels(images)

        def write(numbered_image: tuple[int, Pixels]) -> None:
            number, image = numbered_image
            for folder, channels in folders.items():
                write_png(folder / f"{number:06d}.png", image[..., channels])

        for _ in progress(threaded_map(write, enumerate(all_images())), "Writing", total=count, unit="image"):
            pass
        if self.classes:
            write_text(
                out / "labels.json", json.dumps({f"{n:06d}.png": name for n, name in enumerate(names)}, indent=0)
            )
        return out

    @property
    def _folders(self) -> dict[str, slice]:
        """Where each part of a sample is written."""
        return {".": slice(3)}

    def _steering(self, **controls: Any) -> Callable[[int], dict[str, Any]]:
        """Check the controls, and give the network's further arguments for the block that starts at a number."""
        if controls:
            raise UserError(f"This model takes no {name_some(controls)}. Fundus models take tau and masks.")
        return lambda first: {}

    def _class_index(self, label: str | int | None) -> int | None:
        if label is None:
            return None
        if not self.classes:
            raise UserError("This model has no classes. Train with --model.conditional true to use a label.")
        text = str(label).strip()
        alike = [name for name in self.classes if name.lower() == text.lower()]
        if text in self.classes or len(alike) == 1:
            return self.classes.index(text if text in self.classes else alike[0])
        if text.isdecimal() and int(text) < len(self.classes) and not any(name.isdecimal() for name in self.classes):
            return int(text)
        raise UserError(f"This model has no class {label}. Its classes are {name_some(self.classes, 20)}.")

    def _block(
        self, first: int, seed: int, index: int | None, truncation: float, interpolate: int, controls: dict[str, Any]
    ) -> tuple[Tensor, list[str]]:
        frames = [divmod(number, interpolate + 1) for number in range(first, first + self.task.block)]
        keys = [key for key, _ in frames]
        latents = self.task.sample_latents(keys, seed)
        if interpolate:  # Along a quarter circle, every in-between latent is still standard normal.
            angles = torch.tensor([part / (interpolate + 1) * math.pi / 2 for _, part in frames])[:, None]
            latents = angles.cos() * latents + angles.sin() * self.task.sample_latents([key + 1 for key in keys], seed)
        labels = None
        if self.classes:  # A walk keeps the class that it starts in.
            drawn = self.task.sample_labels([0] * len(keys) if interpolate else keys, seed)
            labels = (drawn if index is None else torch.full_like(drawn, index)).to(self.device)
        images = self._run(lambda: self.network(latents.to(self.device), labels, truncation, **controls))
        return from_signed(images).cpu(), [] if labels is None else [self.classes[at] for at in labels.tolist()]


def _rebatched(blocks: Iterator[tuple[Tensor, list[str]]], count: int, size: int) -> Iterator[tuple[Tensor, list[str]]]:
    images: list[Tensor] = []
    names: list[str] = []
    for first in range(0, count, size):
        wanted = min(size, count - first)
        while len(images) < wanted:
            block, classes = next(blocks)
            images += block.unbind()
            names += classes
        yield torch.stack(images[:wanted]), names[:wanted]
        images, names = images[wanted:], names[wanted:]
