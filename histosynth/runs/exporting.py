"""`export`."""

import tempfile
from collections.abc import Collection
from pathlib import Path

import torch

from data_modules.errors import UserError, require_extra
from data_modules.files import atomic_write, refuse_existing, write_text
from histosynth.inference.onnx_file import checked_onnx
from histosynth.inference.onnx_graphs import graph_of
from histosynth.runs.checkpoint import Checkpoint
from histosynth.runs.folder import RunFolder, best_checkpoint
from histosynth.runs.loading import applied, load
from histosynth.runs.model_card import model_card
from histosynth.runs.settings import build
from histosynth.runs.weights_file import is_weights_file, weights_bytes
from histosynth.tasks import Task

_NOTICE = "Exported by histosynth. For research only; not for diagnosis."


def export(
    run: str | Path, out: str | Path, *, reverse: bool = False, overwrite: bool = False, trust: Collection[str] = ()
) -> Path:
    """Write a model's file once it is shown to give the model's outputs, and its card. Return the card's path.

    Args:
        run: A run folder, which stands for its best checkpoint, or a checkpoint.
        out: A name that ends in `.safetensors` or `.onnx`. The card gets `.md` added.
        reverse: For ONNX, a stain model's other direction. A safetensors file holds both.
        overwrite: Replace those files if they exist.
        trust: Modules of your own that the run may import.
    """
    out = Path(out).expanduser()
    if not is_weights_file(out):
        if out.suffix.lower() != ".onnx":
            raise UserError(f"--out {out} must end in .onnx or .safetensors.")
        require_extra("onnx", "onnx", "onnxscript", "onnxruntime")
    elif reverse:
        raise UserError("--reverse applies to ONNX only: a safetensors file holds both directions.")
    card = out.with_name(f"{out.name}.md")
    refuse_existing([file for file in (out, card) if file.exists()], overwrite)
    checkpoint = Checkpoint(best_checkpoint(Path(run)))
    task = build(Task, checkpoint.config["model"], trust).eval()
    checkpoint.restore_weights(task)
    usage: dict[str, object]
    if is_weights_file(out):
        contents = weights_bytes(task, checkpoint.config["model"], checkpoint.header["microns_per_pixel"])
        _check_weights(contents, task, trust)
        usage = {"format": "safetensors, for histosynth.load", "check": "Loaded again, it gives the same output."}
    else:
        graph = graph_of(task, reverse)
        contents, check = checked_onnx(graph, _NOTICE)
        usage = {"format": "ONNX", "inputs": graph.inputs, "outputs": graph.outputs, "check": check}
        usage["free"] = "count, height and width" if graph.free_size else "count"
        usage |= {"classes": classes} if (classes := getattr(task, "classes", None)) else {}
        usage |= {"direction": "target to source"} if reverse else {}
    text = model_card(task, checkpoint, RunFolder.around(Path(run)), usage)
    with atomic_write(out) as file:
        file.write(contents)
    write_text(card, text)
    return card


def _check_weights(contents: bytes, task: Task, trust: Collection[str]) -> None:
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        (file := Path(folder, "model.safetensors")).write_bytes(contents)
        copy = load(file, device="cpu", precision="32", trust=trust)
        if not torch.equal(copy.probe(), applied(task, "cpu", "32").probe()):
            raise UserError("The model's output depends on more than its generator's weights, so nothing was written.")
