"""The script that Streamlit runs for each change on the page."""

from collections.abc import Callable

import streamlit as st

from data_modules.errors import UserError
from histosynth.app.launch import ServedRun, served
from histosynth.app.model_views import annotation_view, sample_view, upscale_view
from histosynth.app.stain_editor import stain_editor
from histosynth.app.study_view import study_view
from histosynth.app.widgets import as_plain_text
from histosynth.inference.annotator import Annotator
from histosynth.inference.generator import ImageGenerator
from histosynth.inference.translator import Translator
from histosynth.inference.upscaler import Upscaler

_VIEWS: dict[type, dict[str, Callable[[ServedRun], None]]] = {
    Translator: {"Stain editor": stain_editor, "Reader study": study_view},
    Upscaler: {"Upscale": upscale_view, "Reader study": study_view},
    ImageGenerator: {"Samples": sample_view, "Reader study": study_view},
    Annotator: {"Annotate": annotation_view},
}


def show() -> None:
    """Draw the chosen view of the chosen run."""
    st.set_page_config("histosynth", layout="wide")
    run, view = served.runs[0], study_view
    if not served.study_only:
        run = served.runs[
            st.sidebar.selectbox("Run", range(len(served.runs)), format_func=lambda at: str(served.runs[at].path))
        ]
        views = next(views for kind, views in _VIEWS.items() if isinstance(run.model, kind))
        view = views[st.sidebar.radio("View", list(views), horizontal=True)]  # type: ignore[assignment]
    try:
        view(run)
    except (UserError, OSError) as error:
        st.error(as_plain_text(str(error)))


if __name__ == "__main__":
    show()
