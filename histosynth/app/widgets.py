"""Showing pictures and users' text."""

import base64
import io
import re
from collections.abc import Mapping

import streamlit as st
from PIL import Image, PngImagePlugin
from torch import Tensor

from data_modules.tensors import to_pixels


def as_plain_text(text: str) -> str:
    """Markdown that shows exactly this text."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


def png_bytes(image: Tensor, description: str = "") -> bytes:
    """One uint8 RGB image, channels first."""
    buffer, notes = io.BytesIO(), PngImagePlugin.PngInfo()
    if description:
        notes.add_text("Description", description)
    Image.fromarray(to_pixels(image)).save(buffer, "PNG", compress_level=1, pnginfo=notes)
    return buffer.getvalue()


def show_picture(image: Tensor, caption: str | None = None) -> None:
    """With its exact pixels: given anything but an address, Streamlit would resize a wide picture."""
    st.image(f"data:image/png;base64,{base64.b64encode(png_bytes(image)).decode()}", caption, width="stretch")


def side_by_side(images: Mapping[str, Tensor]) -> None:
    """One column for each caption."""
    for column, (caption, image) in zip(st.columns(len(images)), images.items(), strict=True):
        with column:
            show_picture(image, caption)
