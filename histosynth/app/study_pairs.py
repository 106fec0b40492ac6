"""Making a reader study from a run and real images that it never saw."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from data_modules.base import ImageDataModule
from data_modules.batches import centre_crop
from data_modules.cache import fingerprint
from data_modules.errors import UserError
from data_modules.images import Pixels
from data_modules.tensors import to_pixels, to_tensor
from histosynth.app.launch import ServedRun
from histosynth.app.model_views import LARGEST_SEED
from histosynth.app.study import Study
from histosynth.inference.annotator import Annotator
from histosynth.inference.translator import Translator
from histosynth.inference.upscaler import Upscaler
from histosynth.nn.pixels import from_unit, to_unit
from histosynth.runs.checkpoint import Checkpoint
from histosynth.runs.folder import best_checkpoint
from histosynth.runs.testing import config_for_testing, unseen_data
from histosynth.tasks.sr.resize import reduce

_LARGEST_SIDE = 512


def check_study_flags(run: Path, flags: Sequence[str], trust: Collection[str]) -> None:
    """Refuse a mistyped flag before the app starts."""
    if flags:
        config_for_testing(Checkpoint(best_checkpoint(run)), flags, trust)


def open_study(run: ServedRun) -> Study:
    """The run's study. Its pairs are made on first use, and never change after that."""
    if isinstance(run.model, Annotator):
        raise UserError("A segmenter makes no images, so it has no reader study.")
    weights = fingerprint(x.double().sum().item() for x in run.model.network.state_dict().values())
    if not Study.exists(run.study):
        if run.study.exists() and {entry.name for entry in run.study.iterdir()} - {".lock", "pairs"}:
            raise UserError(f"{run.study} holds other files. Choose another --study.")
        options, checkpoint = run.study_options, Checkpoint(best_checkpoint(run.path))
        data = unseen_data(config_for_testing(checkpoint, options["flags"], options["trust"]), checkpoint)
        run.model.task.check_data(data)
        pairs = _pairs(run.model, data, options["pairs"], options["seed"])
        run.study.mkdir(parents=True, exist_ok=True)
        with FileLock(run.study / ".lock"):
            if not Study.exists(run.study):
                facts = {"recipe": checkpoint.config["recipe"], "step": checkpoint.step, "weights": weights}
                Study.create(run.study, pairs, options["seed"], facts)
    if (study := Study(run.study)).facts["weights"] != weights:
        raise UserError(f"The study in {run.study} is of other weights. Give a new folder with --study.")
    return study


def _pairs(model: Any, data: ImageDataModule, most: int, seed: int) -> list[tuple[Pixels, Pixels]]:
    """Real and generated images, all of one size, and of the same region wherever that exists."""
    random, domains = np.random.default_rng(seed), data.splits["test"].domains
    count = min(most, *map(len, domains.values()))
    side = min(data.eval_crop or _LARGEST_SIDE, int(data.splits["test"].shapes[:, :2].min()))
    chosen = {
        domain: to_tensor(
            np.stack([centre_crop(images[at], side) for at in random.permutation(len(images))[:count].tolist()])
        )
        for domain, images in domains.items()
    }
    if isinstance(model, Translator):
        real = chosen["source"][:, 3:] if data.has_partners else chosen["target"][:, :3]
        generated = model.translate(chosen["source"][:, :3])
    elif isinstance(model, Upscaler):
        real = model.task.whole_blocks(chosen["image"])
        generated = model.upscale(from_unit(reduce(to_unit(real), model.scale)))
    else:  # A seed that the sample browser cannot show.
        real, generated = chosen["image"][:, :3], model.generate(count, seed=LARGEST_SEED + 1 + seed)
    return list(zip(to_pixels(real), to_pixels(generated), strict=True))
