"""Turning a graph into ONNX, and checking that in ONNX Runtime."""

import logging
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from data_modules.errors import UserError
from histosynth.inference.onnx_graphs import Graph

_OPSET = 20
# Rounding may move a value by one level, and a threshold may flip a pixel and with it a few around.
_LEVELS_APART, _SHARE_FURTHER = 1, 0.002


class _Wrapped(nn.Module):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.network, self.function = graph.network, graph.function

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self.function(self.network, *inputs)


def checked_onnx(graph: Graph, notice: str) -> tuple[bytes, str]:
    """The file's contents, and a sentence on how closely it follows PyTorch."""
    import onnxruntime

    module = _Wrapped(graph).eval().requires_grad_(False)
    contents = _traced(module, graph, notice)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, torch.get_num_threads()
    differences = []
    try:
        session = onnxruntime.InferenceSession(contents, options, ["CPUExecutionProvider"])
        for example in graph.examples:
            results = session.run(None, {name: x.numpy() for name, x in zip(graph.inputs, example, strict=True)})
            for ours, theirs in zip(module(*example), results, strict=True):
                if ours.shape != theirs.shape:
                    raise ValueError(f"it gives the shape {theirs.shape} for {tuple(ours.shape)}")
                differences.append(np.abs(_levels(ours.numpy()) - _levels(theirs)).ravel())
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise UserError(f"The ONNX model fails in ONNX Runtime, so it was not written: {str(error)[:400]}") from error
    if (further := max(np.mean(~(part <= _LEVELS_APART)) for part in differences)) > _SHARE_FURTHER:
        raise UserError(f"In ONNX Runtime {further:.1%} of the values differ from PyTorch's, so nothing was written.")
    return (
        contents,
        f"ONNX Runtime gives PyTorch's values within 1 of 255 levels for {1 - further:.2%} of them or more.",
    )


def _levels(values: Any) -> Any:
    return values.astype(np.float32) * (1 if values.dtype == np.uint8 else 255)


def _traced(module: nn.Module, graph: Graph, notice: str) -> bytes:
    axes = {0: "count"} | ({2: "height", 3: "width"} if graph.free_size else {})
    muted = logging.root.manager.disable
    try:
        logging.disable(logging.WARNING)
        with warnings.catch_warnings(action="ignore"):
            program: Any = torch.onnx.export(
                module,
                graph.examples[0],
                input_names=list(graph.inputs),
                output_names=list(graph.outputs),
                dynamic_shapes=(tuple(axes for _ in graph.inputs),),
                opset_version=_OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0][:400]
        raise UserError(f"PyTorch cannot put this network in ONNX ({cause}). Export .safetensors.") from error
    finally:
        logging.disable(muted)
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    ClearMetadataAndDocStringPass()(program.model)  # Each node would name the source files on this machine.
    program.model.doc_string = notice
    return program.model_proto.SerializeToString()
