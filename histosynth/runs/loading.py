"""`load`."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from data_modules.errors import UserError
from histosynth.hardware import keep_freed_memory
from histosynth.inference.annotator import Annotator
from histosynth.inference.generator import ImageGenerator
from histosynth.inference.model import Model, Precision
from histosynth.inference.retinas import RetinaDrawer
from histosynth.inference.translator import Translator
from histosynth.inference.upscaler import Upscaler
from histosynth.runs.checkpoint import Checkpoint
from histosynth.runs.folder import best_checkpoint
from histosynth.runs.settings import build
from histosynth.runs.weights_file import is_weights_file, read_weights
from histosynth.tasks import Task
from histosynth.tasks.fundus import RetinaSynthesis, Segmenter
from histosynth.tasks.sampling import Sampler
from histosynth.tasks.sr import Bicubic, SuperResolution
from histosynth.tasks.stain import StainTranslation

_MODELS: dict[type[Task], type[Model]] = {
    SuperResolution: Upscaler,
    StainTranslation: Translator,
    Segmenter: Annotator,
    RetinaSynthesis: RetinaDrawer,
    Sampler: ImageGenerator,
}


def load(
    run: str | Path, *, device: str | None = None, precision: Precision = "auto", trust: Collection[str] = ()
) -> Any:
    """Open a trained model. It needs neither the training data nor the training flags.

    Args:
        run: A run folder, a checkpoint, an exported safetensors file, or `bicubic`.
        device: Such as `cpu` or `cuda:1`. By default, a GPU if there is one.
        precision: `auto` takes bf16 where it is native and the output stays within 45 dB of fp32's.
        trust: Modules of your own that the run may import.

    Returns:
        The task's model: an `Upscaler`, a `Translator`, an `ImageGenerator`, a `RetinaDrawer` or an `Annotator`.
    """
    keep_freed_memory()
    if run == "bicubic":
        return Upscaler(Bicubic(), device, precision)
    if is_weights_file(path := Path(run).expanduser()) and path.is_file():
        task, microns_per_pixel = read_weights(path, trust)
    else:
        checkpoint = Checkpoint(best_checkpoint(path))
        task, microns_per_pixel = build(Task, checkpoint.config["model"], trust), checkpoint.header["microns_per_pixel"]
        checkpoint.restore_weights(task)
    return applied(task, device, precision, microns_per_pixel)


def applied(task: Task, device: str | None, precision: Precision, microns_per_pixel: float | None = None) -> Model:
    """The model that applies a task."""
    if not (model := next((_MODELS[base] for base in type(task).__mro__ if base in _MODELS), None)):
        raise UserError(f"A {task.kind} run cannot be applied to files.")
    return model(task, device, precision, microns_per_pixel)
