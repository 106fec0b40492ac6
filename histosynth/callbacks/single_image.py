"""Scores that need no reference image: NIQE and Ma."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from data_modules.cache import cache_root
from data_modules.downloads import download
from data_modules.errors import UserError
from histosynth.metrics.niqe import BLOCK, Pristine, niqe
from histosynth.metrics.results import Results
from histosynth.nn.pixels import to_unit

NIQE_URL = (
    "https://raw.githubusercontent.com/XPixelGroup/BasicSR/8d56e3a045f9fb3e1d8872f92ee4a4f07f886b0a"
    "/basicsr/metrics/niqe_pris_params.npz"
)
NIQE_CHECKSUM = "sha256:2a7c182a68c9e7f1b2e2e5ec723279d6f65d912b6fcaf37eb2bf03d7367c4296"
_NEEDS = {"niqe": f"needs images with at least two {BLOCK} px blocks that are not flat", "ma": "pyiqa gave no value"}


class SingleImageScores:
    """Maps uint8 images to one column per chosen score. Whatever they need is loaded at once, or refused."""

    def __init__(self, with_niqe: bool, niqe_parameters: str | None, with_ma: bool) -> None:
        self.functions: dict[str, Callable[[Tensor], Tensor]] = {}
        if with_niqe or niqe_parameters:
            self.functions["niqe"] = partial(niqe, pristine=_read_pristine(niqe_parameters))
        if with_ma:
            self.functions["ma"] = _load_ma()

    def __call__(self, images: Tensor) -> Tensor:
        return torch.stack([function(images).float().to(images.device) for function in self.functions.values()], dim=1)

    def summarise(self, generated: Tensor, real: Tensor) -> Results:
        """The means over the images that have a score. Both were fitted to photographs, so real images get them too."""
        results = Results(protocol={"left_out": {}})
        for prefix, table in (("", generated), ("real_", real)):
            for name, column in zip(self.functions, table.cpu().double().T, strict=True):
                if scored := int(column.isfinite().sum()):
                    results.scores[prefix + name] = float(column[column.isfinite()].mean())
                    results.protocol[f"{prefix}{name}_images"] = scored
                else:
                    results.protocol["left_out"][prefix + name] = _NEEDS[name]
        return results


def _read_pristine(path: str | None) -> Pristine:
    advice = "Fetch it elsewhere and give its path as niqe_parameters."
    file = Path(path) if path else download(NIQE_URL, cache_root() / "niqe_pris_params.npz", NIQE_CHECKSUM, advice)
    try:
        if file.suffix.lower() == ".mat":
            from scipy.io import loadmat

            stored = loadmat(file)
            mean, covariance = stored["mu_prisparam"], stored["cov_prisparam"]
        else:
            with np.load(file) as stored:
                mean, covariance = stored["mu_pris_param"], stored["cov_pris_param"]
        return Pristine(
            torch.from_numpy(mean).double().reshape(36), torch.from_numpy(covariance).double().reshape(36, 36)
        )
    except Exception as error:  # The two readers report damage with many exception types.
        raise UserError(f"Cannot read NIQE's parameters from {file}: {error}") from error


def _load_ma() -> Callable[[Tensor], Tensor]:
    try:
        import pyiqa
    except ImportError:
        raise UserError("The Ma score needs `pip install pyiqa`. Its licence allows non-commercial use only.") from None
    try:
        metric: Any = pyiqa.create_metric("nrqm", device="cpu")
    except OSError as error:
        raise UserError(f"pyiqa could not fetch the Ma score's model: {error}") from error
    return lambda images: metric(to_unit(images.cpu())).flatten()
