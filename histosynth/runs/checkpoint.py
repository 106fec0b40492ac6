"""The checkpoint file: Lightning's dictionary of plain values, plus a header that makes it stand alone."""

import itertools
import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash
from lightning.pytorch.plugins import TorchCheckpointIO
from numpy.typing import NDArray

from data_modules.base import ImageDataModule
from data_modules.cache import file_state, fingerprint
from data_modules.errors import UserError, name_some
from data_modules.files import atomic_write
from histosynth.runs.recipes import check_config_size
from histosynth.tasks import Task

FORMAT = 1


def make_header(config: dict[str, Any], data: ImageDataModule) -> dict[str, Any]:
    """The settings, and hashes of what the run trains and is selected on. It holds no images and no names."""
    seen = np.unique(np.concatenate([data.splits[split].identities for split in ("train", "val")]))
    header = {
        "format": FORMAT,
        "config": config,
        "listing": data.listing_fingerprint(),
        "training_data": training_fingerprint(data),
        "microns_per_pixel": data.microns_per_pixel,
        "leaks_removed": data.leaks_removed,
        "seen": torch.from_numpy(seen.view(np.int64)),
    }
    return {"histosynth": header}


def training_fingerprint(data: ImageDataModule) -> str:
    """Changes with the training and validation pixels, their order, their labels and their masks or partners."""
    splits = [data.splits[split] for split in ("train", "val")]
    images = (pair for s in splits for pair in zip(s.digests.tolist(), (r.label for r in s.records), strict=True))
    masked = (s[at] for s in splits for at in np.flatnonzero(s.shapes[:, 2] > 3).tolist())
    return fingerprint(itertools.chain(images, (xxhash.xxh3_64_intdigest(image.data) for image in masked)))


class Checkpoint:
    """A checked file. Reading it runs none of its content."""

    def __init__(self, path: Path) -> None:
        self.path, self._state = path, file_state(path)
        if path.suffix.lower() in (".onnx", ".safetensors"):
            raise UserError(
                f"{path} is an exported model. This needs the run folder or a checkpoint that it came from."
            )
        try:
            with zipfile.ZipFile(path) as archive:
                if damaged := archive.testzip():  # torch does not verify the checksums that it writes.
                    raise zipfile.BadZipFile(f"bad checksum in {damaged}")
            self.contents = torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise UserError(
                f"{path} holds objects other than tensors and plain values, so it was not opened."
            ) from None
        except (zipfile.BadZipFile, RuntimeError, EOFError):
            others = [other for other in sorted(path.parent.glob("*.ckpt")) if other != path]
            hint = f" Try {name_some(others)}." if others else ""
            raise UserError(f"{path} is truncated, damaged or not a checkpoint.{hint}") from None
        header = self.contents.get("histosynth") if isinstance(self.contents, dict) else None
        if not isinstance(header, dict):
            raise UserError(f"{path} is not a histosynth checkpoint.")
        if header.get("format") != FORMAT:
            raise UserError(
                f"{path} has format {header.get('format')}; this version reads {FORMAT}. Upgrade histosynth."
            )
        self.header: dict[str, Any] = header
        self.config: dict[str, Any] = header["config"]
        self.step: int = self.contents["global_step"]
        check_config_size(self.config, path)

    @property
    def seen(self) -> NDArray[np.uint64]:
        return self.header["seen"].numpy().view(np.uint64)

    def is_stale(self) -> bool:
        """Whether the file has changed since it was read."""
        return file_state(self.path) != self._state

    def restore_weights(self, task: Task, changed: str = "") -> None:
        """Load the weights. `changed` names any settings to blame if they do not fit."""
        try:
            task.load_state_dict(self.contents["state_dict"])
        except RuntimeError as error:
            cause = f"with {changed} changed" if changed else f"({str(error).splitlines()[1].strip()[:200]})"
            raise UserError(f"The weights in {self.path} do not fit the model {cause}.") from None


class AtomicCheckpointIO(TorchCheckpointIO):
    """Writes beside the target and renames. Lightning's own write is atomic only on the temp folder's file system."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic_write(Path(path)) as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # torch hides a failed write behind an error of its own.
                raise error.__context__ if isinstance(error.__context__, OSError) else error from None

    def load_checkpoint(
        self, path: Any, map_location: Callable[..., Any] | None = None, weights_only: Any = None
    ) -> Any:
        return torch.load(path, map_location="cpu", weights_only=True)
