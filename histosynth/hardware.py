"""Fast and safe defaults for the hardware at hand."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

from data_modules.errors import UserError

Network = TypeVar("Network", bound=torch.nn.Module)
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or a GPU if there is one."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"Cannot use the device {name}: {str(error).splitlines()[0]}") from None
    return device


def has_native_bf16(device: torch.device) -> bool:
    """Whether bf16 arithmetic runs in hardware. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Turn off autocast, and the TF32 that GPUs use for fp32 convolutions by default."""
    backends = (torch.backends.cudnn.conv, torch.backends.cuda.matmul) if device.type == "cuda" else ()  # type: ignore[attr-defined]
    previous = [backend.fp32_precision for backend in backends]
    try:
        for backend in backends:
            backend.fp32_precision = "ieee"
        with no_autocast(device):
            yield
    finally:
        for backend, precision in zip(backends, previous, strict=True):
            backend.fp32_precision = precision


def no_autocast(device: torch.device) -> torch.autocast:
    """Compute in the tensors' own type."""
    return torch.autocast(device.type if torch.amp.is_autocast_available(device.type) else "cpu", enabled=False)


def use_channels_last(network: Network) -> Network:
    """Store kernels in the order that convolutions are fastest with. `Module.to` fails on tensors of five axes."""
    return network._apply(lambda tensor: tensor.to(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor)


def keep_freed_memory() -> None:
    """Make glibc reuse large blocks. By default each big tensor is mapped afresh, and page faults dominate a step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
