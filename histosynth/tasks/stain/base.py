"""What all stain translators share."""

from typing import Any

import torch
from torch import Tensor, nn

from data_modules.base import ImageDataModule
from data_modules.batches import Batch, centre_crop
from data_modules.errors import UserError
from data_modules.subsets import evenly_spread
from data_modules.tensors import to_tensor
from histosynth.nn.pixels import from_unit, to_unit
from histosynth.tasks.base import Task
from histosynth.tasks.stain.colour import reinhard, to_lab
from histosynth.tasks.stain.layers import MULTIPLE

NOTICE = "Virtual stain, computed by histosynth. Not for diagnosis."
_COLOUR_IMAGES, _COLOUR_SIDE, _GLASS, _SMALLEST_SIDE = 128, 256, 242, 32


class StainTranslation(Task):
    """Learns, without pairs, to make `source` images look like `target` ones.

    Generators map RGB in [0, 1] to RGB in [0, 1]. A two-way model also has a `reverse_generator`.

    Args:
        colours: The Lab mean and standard deviation of each stain's training images.
    """

    kind = "stain"
    monitor = ("kid", "min")
    domains = frozenset({"source", "target"})

    def __init__(self, colours: dict[str, list[list[float]]] | None = None) -> None:
        super().__init__()
        self.colours = colours or {domain: [[70, 0, 0], [15, 10, 10]] for domain in self.domains}
        self.reverse_generator: nn.Module | None = None
        self._has_partners = False

    @classmethod
    def settings_from_data(cls, data: ImageDataModule, settings: dict[str, Any]) -> dict[str, Any]:
        if "colours" not in settings:
            return {}
        colours = {}
        for domain, images in data.splits["train"].domains.items():
            spread = evenly_spread(len(images), _COLOUR_IMAGES)
            crops = (to_tensor(centre_crop(images[at], _COLOUR_SIDE)[..., :3].copy()) for at in spread)
            pixels = torch.cat([to_lab(to_unit(crop)).flatten(1) for crop in crops], dim=1).double()
            colours[domain] = [[round(value, 2) for value in row.tolist()] for row in (pixels.mean(1), pixels.std(1))]
        return {"colours": colours}

    def check_data(self, data: ImageDataModule) -> None:
        super().check_data(data)
        data.classes, self._has_partners = [], data.has_partners
        if not data.crop or data.crop % MULTIPLE or min(data.crop, data.eval_crop or data.crop) < _SMALLEST_SIDE:
            raise UserError(
                f"Set --data.crop to a multiple of {MULTIPLE}, and both crops to at least {_SMALLEST_SIDE}."
            )
        for split in data.splits:
            data.require_side(_SMALLEST_SIDE, "Stain translation", split)

    def prepare(self, batch: Batch) -> Batch:
        return {
            domain: to_unit(batch[domain][:, :3].contiguous(memory_format=torch.channels_last))
            for domain in sorted(self.domains)
        }

    def outputs(self, batch: Batch) -> dict[str, Tensor]:
        back = self.reverse_generator
        if "source" not in batch:
            return {"reverse": _applied(back, batch["target"])} if back else {}
        source = batch["source"][:, :3]
        half_glass = source.clone()
        half_glass[..., source.shape[-1] // 2 :] = _GLASS
        outputs = {
            "input": source,
            "generated": _applied(self.final_generator, source),
            "reinhard": from_unit(
                reinhard(to_unit(source), *torch.tensor(self.colours["target"], device=source.device))
            ),
            "half_glass": half_glass,
            "half_glass_generated": _applied(self.final_generator, half_glass),
        }
        if self._has_partners:
            outputs["truth"] = batch["source"][:, 3:]
        return outputs | ({"cycle": _applied(back, outputs["generated"])} if back else {})

    def preview(self, batch: Batch) -> dict[str, Tensor]:
        outputs = self.outputs({"source": batch["source"]})
        rows = {"source": outputs["input"], "virtual stain: not for diagnosis": outputs["generated"]}
        rows |= {"true partner": outputs["truth"]} if "truth" in outputs else {}
        return rows | {"unrelated real target": batch["target"]} | self.outputs({"target": batch["target"]})

    def protocol(self) -> dict[str, Any]:
        return {"notice": NOTICE, "translation": "each image whole and on its own"}


def _applied(network: nn.Module, images: Tensor) -> Tensor:
    return from_unit(network(to_unit(images.contiguous(memory_format=torch.channels_last))))
