"""Recognising the published fundus data sets by their files."""

from pathlib import Path

from data_modules.fundus.base import FundusData
from data_modules.fundus.chase_db1 import CHASE_DB1, chase_files
from data_modules.fundus.drive import DRIVE
from data_modules.fundus.idrid import IDRiD, idrid_files
from data_modules.fundus.messidor import Messidor, Messidor2, grade_sheets, pair_sheets
from data_modules.layouts import find_drive


def published_data_set(root: Path) -> type[FundusData] | None:
    """The DataModule that reads `root`, if its masks or sheets are those of a published data set."""
    signs = {
        DRIVE: lambda: find_drive(root),
        Messidor2: lambda: pair_sheets(root),
        Messidor: lambda: grade_sheets(root),
        CHASE_DB1: lambda: chase_files(root, "_1stho"),
        IDRiD: lambda: idrid_files(root, r"\d\d_od"),
    }
    return next((module for module, sign in signs.items() if sign()), None)
