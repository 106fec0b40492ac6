"""The page that a reader sees."""

import streamlit as st

from data_modules.tensors import to_tensor
from histosynth.app.launch import ServedRun
from histosynth.app.study import LONGEST_COMMENT, RATINGS, SIDES, Study
from histosynth.app.study_pairs import open_study
from histosynth.app.widgets import show_picture


def study_view(run: ServedRun) -> None:
    """One pair at a time, with no feedback. The summary appears only after a reader's last answer."""
    if not (reader := st.text_input("Your name or code (use the same one to come back later)", max_chars=80).strip()):
        return
    study = open_study(run)
    if not (remaining := study.remaining(reader)):
        st.success("You have answered every pair. Thank you.")
        st.text(study.summary())
        st.download_button("Download all answers as CSV", study.as_csv(), "answers.csv", on_click="ignore")
        return
    total = study.facts["pairs"]
    st.subheader(f"Pair {total - len(remaining) + 1} of {total}")
    picture, questions = st.columns([3, 1])
    with picture:
        show_picture(to_tensor(study.picture(reader, remaining[0])))
    key = f"{reader} {len(remaining)}"
    with questions.form(key):
        st.radio("Which image is real?", SIDES, None, key=f"{key} side", horizontal=True)
        st.radio(
            "How realistic is the other? 6 is as good as real.", RATINGS, None, key=f"{key} realism", horizontal=True
        )
        st.text_area("Comment", max_chars=LONGEST_COMMENT, key=f"{key} comment")
        if st.form_submit_button("Save and go on", on_click=_save, args=(study, reader, remaining[0], key)):
            st.warning("Pick the real image, and rate the other.")


def _save(study: Study, reader: str, pair: int, key: str) -> None:
    """A callback, so that the answer goes to the pair that was on the screen even if another tab has moved on."""
    side, realism, comment = (st.session_state[f"{key} {part}"] for part in ("side", "realism", "comment"))
    if side and realism:
        study.record(reader, pair, side, realism, comment)
