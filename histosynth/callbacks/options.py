"""The settings under `--scores`."""

from dataclasses import dataclass
from typing import Literal

from data_modules.errors import UserError, require_positive


@dataclass
class ScoreOptions:
    """Scores beyond the task's paired ones.

    Args:
        extractor: For FID, KID, IS, precision and recall: `inception` (the canonical FID weights), `dinov2`, `random`
            or a timm model. Null means `inception` for tasks that need set scores, and none for the others.
        weights: The extractor's weights file, in place of the download.
        samples: Most images a side in `test`.
        val_samples: Most images a side in each validation.
        against: The real side: the held-out split that is being scored, or the training images.
        niqe: Add NIQE to `test`.
        niqe_parameters: NIQE's .npz or .mat file, in place of the download.
        ma: Add the Ma score to `test`. It needs pyiqa, which is licensed for non-commercial use only.
        probe_steps: Training steps of the small networks that judge fundus samples in `test`.
    """

    extractor: str | None = None
    weights: str | None = None
    samples: int = 2000
    val_samples: int = 2000
    against: Literal["held_out", "train"] = "held_out"
    niqe: bool = False
    niqe_parameters: str | None = None
    ma: bool = False
    probe_steps: int = 400

    def __post_init__(self) -> None:
        require_positive(probe_steps=self.probe_steps)
        if min(self.samples, self.val_samples) < 2:
            raise UserError("--scores.samples and --scores.val_samples must be at least 2.")
