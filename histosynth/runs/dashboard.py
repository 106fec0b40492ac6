"""`dashboard`."""

from pathlib import Path

from data_modules.errors import UserError
from data_modules.files import existing_folder

_IMAGES_KEPT = 1000  # TensorBoard would show ten of each run's sample grids.


def dashboard(folder: str | Path, port: int | None = None) -> str:
    """Serve TensorBoard for a folder of runs on loopback, until this process ends. Return its address."""
    from tensorboard.program import TensorBoard, TensorBoardServerException

    board = TensorBoard()
    board.configure(
        logdir=str(existing_folder(folder, "DIR").absolute()),
        host="127.0.0.1",
        port=port,
        load_fast="false",
        samples_per_plugin={"images": _IMAGES_KEPT},
    )
    try:
        return board.launch()
    except (TensorBoardServerException, OverflowError) as error:
        raise UserError(f"{error}. Choose another --port.") from None
