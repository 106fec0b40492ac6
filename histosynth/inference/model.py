"""What trained models share once they are loaded."""

from collections.abc import Callable
from typing import Literal, TypeAlias, get_args

import torch
from torch import Tensor

from data_modules.errors import UserError
from histosynth.hardware import full_precision, has_native_bf16, pick_device, use_channels_last
from histosynth.tasks import Task

Precision: TypeAlias = Literal["auto", "32", "bf16", "16"]
_TYPES = {"32": torch.float32, "bf16": torch.bfloat16, "16": torch.float16}
_CLOSE_ENOUGH_MSE = 10 ** (-48 / 10)  # 45 dB with a margin, because a probe stands for all inputs.


class Model:
    """A trained task on a device, in evaluation mode. `microns_per_pixel` is that of its training images, if known."""

    def __init__(
        self,
        task: Task,
        device: str | None = None,
        precision: Precision = "auto",
        microns_per_pixel: float | None = None,
    ) -> None:
        if str(precision) not in get_args(Precision):
            raise UserError(f"precision must be one of {', '.join(get_args(Precision))}, not {precision}.")
        self.device, self.microns_per_pixel = pick_device(device), microns_per_pixel
        self.task = task.eval().requires_grad_(False)
        self.network = use_channels_last(task.final_generator.to(self.device))
        self.dtype = _TYPES.get(str(precision), torch.float32)
        if precision == "auto" and has_native_bf16(self.device):
            exact = self._run(self.probe)
            self.dtype = torch.bfloat16
            if not (self._run(self.probe) - exact).square().mean() <= _CLOSE_ENOUGH_MSE:
                self.dtype = torch.float32

    def probe(self) -> Tensor:
        """An output in [0, 1] for a fixed, typical input. It decides the precision, once, for every input alike."""
        raise NotImplementedError

    def _run(self, compute: Callable[[], Tensor]) -> Tensor:
        reduced = self.dtype != torch.float32
        with torch.no_grad(), torch.autocast(self.device.type, self.dtype) if reduced else full_precision(self.device):
            return compute().float()
