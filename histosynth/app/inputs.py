"""Choosing the image to work on: an upload, a region of a slide, or a phantom."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import streamlit as st
from torch import Tensor

from data_modules.errors import UserError
from data_modules.images import Pixels, read_image
from data_modules.phantoms.tissue import draw_tissue
from data_modules.slides.view import SlideView
from data_modules.tensors import to_tensor
from histosynth.app.launch import served

MAX_UPLOAD_PIXELS = 6000**2
_OVERVIEW_SIDE, _LARGEST_OVERVIEW_LEVEL = 300, 4096**2


def uploaded_image() -> Pixels | None:
    """The upload, read as every command reads an image."""
    if (upload := st.sidebar.file_uploader("Upload an image")) is None:
        return None
    if st.session_state.get("upload", (None,))[0] != upload.file_id:
        with tempfile.TemporaryDirectory() as folder:
            suffix = ".tif" if upload.name.lower().endswith((".tif", ".tiff")) else ""
            (file := Path(folder, f"upload{suffix}")).write_bytes(upload.getvalue())
            try:
                st.session_state["upload"] = upload.file_id, read_image(file, MAX_UPLOAD_PIXELS)
            except UserError as error:
                raise UserError(str(error).replace(str(file), upload.name)) from None
    return st.session_state["upload"][1]


def chosen_region(sides: list[int], microns_per_pixel: float | None) -> tuple[Tensor, dict[str, Any]]:
    """An image of at most one of `sides` px, and where in its source it lies. Slides are read at this pixel size."""
    names = ["An image", *(slide.path.name for slide in served.slides)]
    source = st.sidebar.selectbox("Input", range(len(names)), format_func=names.__getitem__) if served.slides else 0
    if source:
        view = SlideView.at(served.slides[source - 1], microns_per_pixel)
        region, place = _region(view.read, view.width, view.height, sides)
        _show_overview(view, **place)
        return region, place | {"microns_per_pixel": view.microns_per_pixel}
    if (image := uploaded_image()) is None:
        st.sidebar.caption("Until then, this is a phantom: drawn, not real tissue.")
    pixels = _phantom() if image is None else image
    return _region(lambda x, y, w, h: pixels[y : y + h, x : x + w], pixels.shape[1], pixels.shape[0], sides)


@st.cache_resource(show_spinner=False)
def _phantom() -> Pixels:
    return draw_tissue(256, seed=0).render()


def _region(read: Callable[..., Pixels], width: int, height: int, sides: list[int]) -> tuple[Tensor, dict[str, Any]]:
    side = st.sidebar.select_slider("Largest side", sides) if max(width, height) > sides[0] else sides[0]
    left, top = (
        st.sidebar.slider(label, 0, length - side, (length - side) // 2) if length > side else 0
        for label, length in (("Left", width), ("Top", height))
    )
    place = {"left": left, "top": top, "width": min(side, width), "height": min(side, height)}
    return to_tensor(read(*place.values()).copy()), place


def _show_overview(view: SlideView, left: int, top: int, width: int, height: int) -> None:
    if (overview := _overview(served.slides.index(view.slide))) is not None:
        marked, scale = overview.copy(), overview.shape[1] / view.width
        x, y, x_end, y_end = (int(at * scale) for at in (left, top, left + width, top + height))
        marked[y : y_end + 2, x : x_end + 2, ::2] //= 3
        st.sidebar.image(marked)


@st.cache_resource(show_spinner=False)
def _overview(number: int) -> Pixels | None:
    slide = served.slides[number]
    if slide.levels[-1][0] * slide.levels[-1][1] > _LARGEST_OVERVIEW_LEVEL:
        return None
    view = SlideView(slide, max(slide.levels[0]) / _OVERVIEW_SIDE)
    return view.read(0, 0, view.width, view.height)
