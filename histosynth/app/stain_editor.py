"""The stain editor of Sloboda et al. (2024)."""

import io
import json
import zipfile

import streamlit as st

from histosynth.app.inputs import chosen_region
from histosynth.app.launch import ServedRun
from histosynth.app.widgets import png_bytes, side_by_side
from histosynth.inference.translator import STRONGEST_EDIT
from histosynth.tasks.stain.base import NOTICE
from histosynth.tasks.stain.xai_generator import EDIT_DIRECTIONS, XAIGenerator

_DIRECTIONS = {"Source to target": False, "Target to source": True}
_SLIDERS_IN_A_ROW = 4


def stain_editor(run: ServedRun) -> None:
    """Translate an image either way, with a slider for each SeFa direction if the model has them."""
    model, reverse, edit = run.model, False, list[float]()
    st.warning("A virtual stain is not for diagnosis. Editing can paint in cells that do not exist.")
    if model.task.reverse_generator:
        reverse = _DIRECTIONS[st.sidebar.radio("Translate", list(_DIRECTIONS))]
    image, place = chosen_region([256, 512, 1024, 2048], model.microns_per_pixel)
    if isinstance(model.network, XAIGenerator):
        edit = _sliders(st.sidebar.number_input("SeFa directions", 1, EDIT_DIRECTIONS, _SLIDERS_IN_A_ROW))
    if st.session_state.get("plain", (None,))[0] != (key := (run.path, reverse, hash(image.numpy().tobytes()))):
        st.session_state["plain"] = key, model.translate(image, reverse=reverse)
    plain = st.session_state["plain"][1]
    result = model.translate(image, reverse=reverse, edit=edit) if any(edit) else plain
    side_by_side({"Input": image, "Translation": plain} | ({"Edited": result} if edit else {}))

    settings = {"run": str(run.path), "reverse": reverse, "edit": edit, "region": place, "notice": NOTICE}
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("result.png", png_bytes(result, NOTICE))
        files.writestr("settings.json", json.dumps(settings, indent=2))
    st.download_button("Download the result and its settings", archive, "translation.zip", on_click="ignore")


def _sliders(count: int) -> list[float]:
    keys, columns = [f"Direction {number + 1}" for number in range(count)], st.columns(_SLIDERS_IN_A_ROW)
    for key in keys:
        st.session_state.setdefault(key, 0.0)
    strengths = [
        columns[at % len(columns)].slider(key, -float(STRONGEST_EDIT), float(STRONGEST_EDIT), step=0.1, key=key)
        for at, key in enumerate(keys)
    ]
    st.button("Reset", on_click=lambda: st.session_state.update(dict.fromkeys(keys, 0.0)))
    return strengths
