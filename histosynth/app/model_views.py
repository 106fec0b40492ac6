"""The views of samplers, upscalers and segmenters."""

from typing import Any

import streamlit as st

from data_modules.tensors import to_tensor
from histosynth.app.inputs import chosen_region, uploaded_image
from histosynth.app.launch import ServedRun
from histosynth.app.widgets import side_by_side
from histosynth.inference.retinas import RetinaDrawer
from histosynth.nn.pixels import from_unit, to_unit
from histosynth.tasks.fundus.overlay import overlay
from histosynth.tasks.sr.resize import Enlarge, reduce

LARGEST_SEED = 10**6
_ROWS, _COLUMNS = 2, 4


def sample_view(run: ServedRun) -> None:
    """A seed's first images, or a walk from its first to its second."""
    model, count = run.model, _ROWS * _COLUMNS
    st.caption("Synthetic images, not for diagnosis. `histosynth generate` gives the same ones for these settings.")
    options: dict[str, Any] = {"seed": st.sidebar.number_input("Seed", 0, LARGEST_SEED)}
    if model.classes:
        options["label"] = st.sidebar.selectbox("Class", model.classes)
    options["truncation"] = st.sidebar.slider("Truncation", 0.0, 1.5, 1.0, 0.05)
    options["interpolate"] = count - 2 if st.sidebar.toggle("Interpolate") else 0
    if isinstance(model, RetinaDrawer):
        options |= {"tau": st.sidebar.slider("Vessel density (tau)", 0.2, 0.4, 0.3, 0.01)} if model.task.has_tau else {}
        masks = model.generate_annotated(count, **options)
        images = masks.pop("images")
        images = overlay(images, masks) if st.sidebar.toggle("Show the masks") else images
    else:
        images = model.generate(count, **options)
    for first in range(0, count, _COLUMNS):
        side_by_side({f"{number:06d}": images[number] for number in range(first, first + _COLUMNS)})


def upscale_view(run: ServedRun) -> None:
    """A region enlarged by bicubic and by the model."""
    model, scale = run.model, run.model.scale
    st.caption("The added detail is computed, not scanned. Not for diagnosis.")
    with_truth = st.sidebar.toggle("Reduce first, and compare with the original", True)
    step = scale if with_truth else 1
    microns = model.microns_per_pixel and model.microns_per_pixel * scale / step
    image, _ = chosen_region([side * step for side in (64, 128, 256)], microns)
    with_truth = with_truth and min(image.shape[1:]) >= scale
    truth = model.task.whole_blocks(image[None])
    low = from_unit(reduce(to_unit(truth), scale)) if with_truth else image[None]
    shown = {"Bicubic": from_unit(Enlarge(scale)(to_unit(low)))[0], "Model": model.upscale(low)[0]}
    side_by_side(shown | ({"Original": truth[0]} if with_truth else {}))


def annotation_view(run: ServedRun) -> None:
    """A photograph, and the masks that a segmenter finds in it."""
    if (pixels := uploaded_image()) is None:
        st.info("Upload a fundus photograph.")
        return
    image = to_tensor(pixels)
    masks = {kind: mask[None] for kind, mask in run.model.annotate(image).items()}
    side_by_side({"Photograph": image, "Model-labelled masks": overlay(image[None], masks)[0]})
