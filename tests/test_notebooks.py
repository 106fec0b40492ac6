"""The notebooks run from top to bottom, away from the checkout."""

import nbformat
import pytest
from nbclient import NotebookClient

from tests.helpers import REPOSITORY


@pytest.mark.slow
@pytest.mark.parametrize("file", sorted((REPOSITORY / "notebooks").glob("*.ipynb")), ids=lambda file: file.stem)
def test_a_notebook_runs_and_shows_its_result(file):
    notebook = nbformat.read(file, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    if file.stem == "your_own_model":
        gain, split_by = next(o.text for o in outputs if "patient" in o.get("text", "")).split(maxsplit=1)
        assert (float(gain) > 0.5, split_by.strip()) == (True, "patient or slide")
    else:
        assert any("image/png" in output.get("data", {}) for output in outputs)
