"""Each kind of model as one function from plain inputs to 8-bit images, with examples to trace and check it on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from data_modules.errors import UserError
from data_modules.phantoms.retina import draw_retina
from data_modules.phantoms.tissue import draw_tissue
from data_modules.tensors import to_tensor
from histosynth.nn.pixels import from_signed, from_unit, to_unit
from histosynth.tasks import Task
from histosynth.tasks.fundus import GrownRetinas, RetinaSynthesis, Segmenter
from histosynth.tasks.sampling import Sampler
from histosynth.tasks.sr import Bicubic, SparseCoding, SuperResolution
from histosynth.tasks.stain import StainTranslation

_IMAGES = "uint8 RGB, count x 3 x height x width"
_SHAPES = (2, 67, 83), (1, 41, 24), (3, 64, 96)  # The first is traced. A side of 1 or a multiple of 8 would stay fixed.


@dataclass
class Graph:
    """`function` takes the network, then one tensor for each of `inputs`. Both map names to what they hold."""

    network: nn.Module
    function: Callable[..., tuple[Tensor, ...]]
    inputs: dict[str, str]
    outputs: dict[str, str]
    examples: list[tuple[Tensor, ...]]
    free_size: bool = False


def graph_of(task: Task, reverse: bool) -> Graph:
    """The graph of a task on the CPU. `reverse` takes a stain model's other direction."""
    network = getattr(task, "reverse_generator", None) if reverse else task.final_generator
    if network is None:
        raise UserError("--reverse needs a stain model that translates both ways.")
    if isinstance(task, Bicubic | SparseCoding):
        raise UserError(f"{type(task).__name__} is an algorithm with no network to put in ONNX. Export .safetensors.")
    if isinstance(task, SuperResolution | StainTranslation):
        tissues = np.stack([draw_tissue(96, seed).render() for seed in range(3)])
        examples = [(to_tensor(tissues[:count, :height, :width]).contiguous(),) for count, height, width in _SHAPES]
        return Graph(network, _convert, {"images": _IMAGES}, {"output": _IMAGES}, [*examples], free_size=True)
    if isinstance(task, Segmenter):
        retinas = to_tensor(np.stack([draw_retina(task.size, seed)[0] for seed in range(2)])).contiguous()
        inputs = {"images": f"{_IMAGES}: the square around the field of view at {task.size} px, black outside it"}
        outputs = dict.fromkeys(task.masks, "float32 probabilities, count x height x width")
        return Graph(network, _segment, inputs, outputs, [(retinas,), (retinas[:1],)])
    if isinstance(task, Sampler):
        return _sampler_graph(task, network)
    raise UserError(f"A {task.kind} model cannot be exported to ONNX.")


def _sampler_graph(task: Sampler, network: nn.Module) -> Graph:
    latents = task.sample_latents(range(3))
    inputs, tensors = {"latents": f"float32 standard normal, count x {task.latent_size}"}, [latents]
    function: Callable[..., tuple[Tensor, ...]] = _draw
    if task.classes:
        inputs["labels"] = "int64 positions in the list of classes, count"
        tensors.append(task.sample_labels(range(3)))
    if isinstance(task, GrownRetinas):  # Its trees grow in Python, so the graph paints masks that it is given.
        inputs["masks"] = f"uint8 vessels and disc, 0 to 255, count x 2 x {task.size} x {task.size}"
        tensors.append(from_unit(task.generator.draw_masks(latents, 1, None)))
        function = _paint
    masks = dict.fromkeys(task.masks if isinstance(task, RetinaSynthesis) else (), "bool, count x height x width")
    examples = [tuple(tensor[:count] for tensor in tensors) for count, *_ in _SHAPES]
    return Graph(network, function, inputs, {"images": _IMAGES} | masks, examples)


def _convert(network: nn.Module, images: Tensor) -> tuple[Tensor, ...]:
    return (from_unit(network(to_unit(images))),)


def _segment(network: nn.Module, images: Tensor) -> tuple[Tensor, ...]:
    return network(to_unit(images)).sigmoid().unbind(1)


def _draw(network: nn.Module, latents: Tensor, labels: Tensor | None = None) -> tuple[Tensor, ...]:
    return _parts(network(latents, labels, 1.0))


def _paint(network: nn.Module, latents: Tensor, masks: Tensor) -> tuple[Tensor, ...]:
    return _parts(network(latents, masks=to_unit(masks)))


def _parts(samples: Tensor) -> tuple[Tensor, ...]:
    return from_signed(samples[:, :3]), *(samples[:, at] > 0 for at in range(3, samples.shape[1]))
