"""What every DataModule shares: splitting, caching, checking and loading."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from lightning.pytorch import LightningDataModule
from numpy.typing import NDArray
from PIL import Image
from torch.utils.data import DataLoader

from data_modules.augment import ORIENTATIONS, Augmenter
from data_modules.batches import Batch, ScoringBatches, TrainingBatches
from data_modules.cache import file_state, fingerprint
from data_modules.errors import UserError, name_some, require_positive
from data_modules.image_set import NAMESAKES, ImageSet, Record
from data_modules.images import Pixels, read_image
from data_modules.loaders import training_loader
from data_modules.splits import complete_splits, remove_leaks
from data_modules.stores import CachedStore, ImageStore
from data_modules.subsets import seeded_subset


class ImageDataModule(LightningDataModule):
    """Base of all data sets. A subclass lists its images in `list_images`, and gets the rest.

    Args:
        batch_size: Images per device in one forward pass.
        crop: Side of the random square cut from each training image. Null trains on whole images of one size.
        eval_crop: Side of the middle square that is scored. Null scores whole images.
        resize: Scale each image so that its shorter side has this length, before anything else.
        microns_per_pixel: The images' pixel size after any resizing. Slides are then read at the model's scale.
        align: Training crops start at multiples of this.
        symmetry: Random `turns` (flips and quarter turns), `flips` only, or `none`.
        augment: Further albumentations transforms and their arguments, as in `{ColorJitter: {p: 0.5}}`.
        limit: Use a seeded subset of at most this many images in each split.
        balance: Make that subset hold equal numbers of each class, as far as it can.
        val_fraction: Share of the training patients to hold out, if the data has no validation split.
        test_fraction: The same for the test split.
        split_seed: Decides the splits and subsets. It is apart from the run's seed, so that runs stay comparable.
        num_workers: Loading processes per device. Null means none on a CPU and up to four on a GPU.
    """

    has_partners = False
    """Whether each `source` image is followed, in three more channels, by its registered partner."""

    def __init__(
        self,
        batch_size: int = 16,
        crop: int | None = None,
        eval_crop: int | None = None,
        resize: int | None = None,
        microns_per_pixel: float | None = None,
        align: int = 1,
        symmetry: Literal["turns", "flips", "none"] = "turns",
        augment: dict[str, dict[str, Any] | None] | None = None,
        limit: int | None = None,
        balance: bool = False,
        val_fraction: float = 0.1,
        test_fraction: float = 0.15,
        split_seed: int = 0,
        num_workers: int | None = None,
    ) -> None:
        super().__init__()
        require_positive(batch_size=batch_size, crop=crop, eval_crop=eval_crop, resize=resize, align=align, limit=limit)
        if not (0 < val_fraction < 1 and 0 < test_fraction < 1):
            raise UserError("val_fraction and test_fraction must lie between 0 and 1.")
        if num_workers is not None and num_workers < 0:
            raise UserError(f"num_workers must be zero or more, not {num_workers}.")
        self.batch_size, self.crop, self.eval_crop, self.resize = batch_size, crop, eval_crop, resize
        self.align, self.limit, self.split_seed, self.num_workers = align, limit, split_seed, num_workers
        require_positive(microns_per_pixel=microns_per_pixel)
        self.balance, self.microns_per_pixel = balance, microns_per_pixel
        self.orientations = {"turns": ORIENTATIONS, "flips": 4, "none": 1}[symmetry]
        self.augmenter = Augmenter(augment) if augment else None
        self.fractions = {"test": test_fraction, "val": val_fraction}
        self.splits: dict[str, ImageSet] = {}
        self.leaks_removed: dict[str, int] = {}
        self.seed = 0  # The run sets this and the next.
        self.micro_batches = 1

    def list_images(self) -> Mapping[str, Sequence[Record]]:
        """The records under `train`, and under `val` and `test` if the data set defines those splits."""
        raise NotImplementedError

    def decode(self, record: Record) -> Pixels:
        """A record's pixels."""
        return read_image(record.source)

    def source_state(self, record: Record) -> Iterable[object]:
        """Whatever changes when the result of `decode` would."""
        return file_state(record.source)

    def open_store(self, records: Sequence[Record]) -> ImageStore:
        """Make the records' pixels ready for random access, in this order."""
        settings = [type(self).__qualname__, self.resize]
        ends = [next(iter(self.source_state(records[at]))) for at in (0, -1)]  # Their paths stand for the data set.
        slot = [*settings, len(records) if self.limit else None, *ends]
        state = [*settings, *(part for record in records for part in self.source_state(record))]
        return CachedStore(records, self.decode_resized, slot, state)

    def decode_resized(self, record: Record) -> Pixels:
        image = self.decode(record)
        if self.resize is None:
            return image
        height, width = (round(length * self.resize / min(image.shape[:2])) for length in image.shape[:2])
        planes = (Image.fromarray(plane) for plane in image.transpose(2, 0, 1))
        return np.dstack([np.asarray(plane.resize((width, height), Image.Resampling.BICUBIC)) for plane in planes])

    @cached_property
    def listing(self) -> Mapping[str, Sequence[Record]]:
        return self.list_images()

    @cached_property
    def classes(self) -> list[str]:
        """The class names in order, if every training image has one."""
        labels = {record.label for record in self.listing.get("train", ())}
        return [] if None in labels else sorted(label for label in labels if label is not None)

    def note_tiled_scale(self, microns_per_pixel: float | None) -> None:
        """Take the pixel size that `tile` recorded, unless one was given or the tiles are resized."""
        self.microns_per_pixel = self.microns_per_pixel or (None if self.resize else microns_per_pixel)

    def listing_fingerprint(self) -> str:
        return fingerprint(record.name for records in self.listing.values() for record in records)

    def open_for_training(self) -> None:
        """Split and decode everything, so that bad data is reported before a run starts."""
        if not self.listing.get("train"):
            raise UserError("The data holds no training images, only held-out ones.")
        self._open(complete_splits(self.listing, self.fractions, self.split_seed))
        self.leaks_removed = remove_leaks(self.splits)

    def check_training_sizes(self) -> None:
        """Refuse training images that cannot be batched."""
        train = self.splits["train"]
        if self.crop:
            self.require_side(self.crop, "--data.crop", "train")
        elif len(sizes := np.unique(train.shapes[:, :2], axis=0)) > 1:
            listed = name_some(f"{width}x{height}" for height, width in sizes)
            raise UserError(f"The training images differ in size ({listed}). Set --data.crop.")
        if self.augmenter:
            self.training_batches()[0]  # A transform that changes the size fails here.

    def open_for_testing(self, trained_listing: str, seen: NDArray[np.uint64]) -> None:
        """Open the images that a trained run may be scored on.

        Args:
            trained_listing: The fingerprint of the run's own data. Other data with no test split is scored whole.
            seen: Identities of the images that the run trained or was selected on. They are never scored.
        """
        if self.listing_fingerprint() == trained_listing:
            self._open(complete_splits(self.listing, self.fractions, self.split_seed))
            remove_leaks(self.splits)
        else:
            given = self.listing.get("test", ())
            covered = {record.domain for record in given}
            self._open(
                {"test": [*given, *(r for part in self.listing.values() for r in part if r.domain not in covered)]}
            )
        domains = self.splits["test"].domains.keys()
        self.splits["test"], leaks = self.splits["test"].without(seen)
        self.leaks_removed = {"test": len(leaks)}
        if self.splits["test"].domains.keys() != domains:
            raise UserError(
                "Nothing is left to score: the run has seen these images, or their patients, "
                f"in training or validation ({name_some(leak.name for leak in leaks)})."
            )

    def _open(self, splits: Mapping[str, Sequence[Record]]) -> None:
        splits = {
            name: seeded_subset(records, self.limit, self.split_seed, self.balance) for name, records in splits.items()
        }
        everything = sorted((record for records in splits.values() for record in records), key=lambda r: r.name)
        store, rows = self.open_store(everything), {record.name: row for row, record in enumerate(everything)}
        self.splits = {
            name: ImageSet(records, np.array([rows[record.name] for record in records], np.int64), store)
            for name, records in splits.items()
        }

    def require_side(self, side: int, reason: str, split: str) -> None:
        """Refuse, by name, the images of a split that are shorter or narrower than `side`."""
        images = self.splits[split]
        shapes = images.shapes
        if small := np.flatnonzero(shapes[:, :2].min(axis=1) < side).tolist():
            listed = name_some(f"{images.records[at].name} ({shapes[at, 1]}x{shapes[at, 0]})" for at in small)
            raise UserError(f"{reason} needs images of at least {side} px a side. Too small: {listed}.")

    def protocol(self, split: str) -> dict[str, Any]:
        """What a reader must know about a split to compare scores on it. It holds no names."""
        images = self.splits[split]
        grouped = sum(not (record.group or NAMESAKES).startswith(NAMESAKES) for record in images.records)
        return {
            "data": type(self).__name__,
            "split": split,
            "split_by": "patient or slide" if grouped == len(images) else "image (no patient or slide ids)",
            "images": len(images),
            "data_fingerprint": images.fingerprint(),
            "eval_crop": self.eval_crop,
        }

    def steps_per_epoch(self, world_size: int) -> int:
        """Steps that show the smallest domain once."""
        count = min(len(images) for images in self.splits["train"].domains.values())
        return max(1, count // (self.batch_size * self.micro_batches * world_size))

    def training_batches(self) -> TrainingBatches:
        return TrainingBatches(
            self.splits["train"],
            size=self.batch_size * self.micro_batches,
            seed=self.seed,
            crop=self.crop,
            align=self.align,
            orientations=self.orientations,
            augmenter=self.augmenter,
            classes=self.classes,
            **self._place(),
        )

    def scoring_batches(self, images: ImageSet) -> ScoringBatches:
        return ScoringBatches(images, size=self.batch_size, crop=self.eval_crop, classes=self.classes, **self._place())

    def _place(self) -> dict[str, Any]:
        return {"rank": self.trainer.global_rank, "world_size": self.trainer.world_size} if self.trainer else {}

    def train_dataloader(self) -> DataLoader[Batch]:
        return training_loader(self.training_batches(), self.trainer, self.num_workers)

    def val_dataloader(self) -> DataLoader[Batch]:
        return DataLoader(self.scoring_batches(self.splits["val"]), batch_size=None)

    def test_dataloader(self) -> DataLoader[Batch]:
        return DataLoader(self.scoring_batches(self.splits["test"]), batch_size=None)
