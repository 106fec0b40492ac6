"""What the fundus models require of their data."""

from collections.abc import Collection

from data_modules.base import ImageDataModule
from data_modules.errors import UserError
from data_modules.fundus.base import FundusData

SIDE_MULTIPLE = 16


def fundus_data(data: ImageDataModule, kinds: Collection[str] = ()) -> FundusData:
    """The data, if it holds whole retinas with these kinds of mask."""
    if not isinstance(data, FundusData):
        raise UserError(f"--data {type(data).__name__} does not suit a fundus model. Add --data FundusFolder.")
    if missing := [kind for kind in kinds if kind not in data.mask_kinds]:
        raise UserError(
            f"The data has no masks of its {' or '.join(missing)}. Make them with `histosynth annotate`, "
            "and give its folder as --data.root or --data.masks."
        )
    if not data.resize or data.resize % SIDE_MULTIPLE or data.crop or data.eval_crop not in (None, data.resize):
        raise UserError(
            f"Fundus models see whole retinas. Set --data.resize to a multiple of {SIDE_MULTIPLE}, no crop."
        )
    return data


def size_from_data(data: ImageDataModule, given: int | None) -> int | None:
    """The side that the model works at."""
    size = fundus_data(data).resize
    if given not in (None, size):
        raise UserError(f"--model.size follows --data.resize ({size}). Set that, and --model.size null.")
    return size
