"""Super-resolution trained on the pixel error alone."""

from typing import Literal

from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Optimizer

from data_modules.batches import Batch
from data_modules.errors import require_positive
from histosynth.nn.schedules import warm_then_root_decay
from histosynth.nn.soap import Soap
from histosynth.tasks.sr.base import SuperResolution
from histosynth.tasks.step import Update


class SupervisedSR(SuperResolution):
    """Minimises the mean squared error of any generator.

    The rate does not depend on the run's length, and an average of the weights stands in for a final decay. So every
    checkpoint is as good as a run planned to end there, and a run can be extended.

    Args:
        generator: Maps RGB in [0, 1] to RGB in [0, 1], a whole number of times larger.
        optimizer: `soap` or `adam`.
        lr: The peak learning rate.
        warmup_steps: The rate rises linearly over these.
        decay_after: From this step on, the rate falls with the square root of the step. Null keeps it constant.
        average_power: The scored weights average the run, weighting step t by t to this power. Null scores the last.
    """

    def __init__(
        self,
        generator: nn.Module,
        optimizer: Literal["soap", "adam"] = "soap",
        lr: float = 5e-3,
        warmup_steps: int = 20,
        decay_after: int | None = 200,
        average_power: float | None = 4,
    ) -> None:
        super().__init__()
        require_positive(lr=lr, decay_after=decay_after)
        self.optimizer, self.lr, self.warmup_steps, self.decay_after = optimizer, lr, warmup_steps, decay_after
        self.set_generator(generator, average_power)

    def build_optimizers(self) -> dict[str, Optimizer]:
        build = Soap if self.optimizer == "soap" else self.adam
        return {"generator": build(self.generator.parameters(), self.lr)}

    def rate_factor(self, step: int) -> float:
        return warm_then_root_decay(step, self.warmup_steps, self.decay_after)

    def updates(self, step: int) -> list[Update]:
        return [Update("generator", self._pixel_loss)]

    def _pixel_loss(self, batch: Batch) -> dict[str, Tensor]:
        return {"pixel": F.mse_loss(self.generator(batch["low"]).float(), batch["high"])}
