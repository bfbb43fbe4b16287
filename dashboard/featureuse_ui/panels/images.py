"""Choosing the folders of images and masks."""

import streamlit as st

from featureuse._base.errors import InputError
from featureuse.data.folders import about_masks
from featureuse.data.grey_sets import about_range
from featureuse.data.modalities import MODALITIES
from featureuse.study import duplicates
from featureuse.study.dataset import Dataset
from featureuse.study.questions import about_images
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.panels import questions
from featureuse_ui.picker import folder_field
from featureuse_ui.widgets import choose, explained_errors, gallery, plain, show_table, warning

FIELDS = {
    "images": ("Image folder", "Each image is named after its row's id. Subfolders are searched too."),
    "masks": ("Mask folder", "White on black, named ID.png or ID_segmentation.png."),
}
SHOWN = 6


def folders(dataset: Dataset) -> None:
    study = dataset.study
    for column, (key, (label, help)) in zip(st.columns(2), FIELDS.items(), strict=True):
        stored = getattr(dataset.data, key)
        with column, explained_errors():
            path = folder_field(study, label, f"{key} {stored}", study.path(stored) if stored else None, help)
            if (path and study.stored(path)) == (stored and study.stored(study.path(stored))):
                if isinstance(mistake := dataset.found.get(key.removesuffix("s")), InputError):
                    raise mistake
                continue
            session.configure(study, compute=False, **{key: path and study.stored(path)})


def reading(dataset: Dataset) -> None:
    """How the images were understood, and the ways to correct that."""
    for message in dataset.image_warnings:
        warning(message)
    questions.ask(dataset.study, asked := about_images(dataset), compute=False)
    left, right = st.columns(2)
    if not asked:
        current = dataset.modality.name if dataset.modality else None
        titles = {name: modality.title for name, modality in MODALITIES.items()}
        with left:
            chosen = choose("Kind of images", titles, current, help="It decides the words, and the features offered.")
        if chosen != current:
            session.configure(dataset.study, modality=chosen)
    if dataset.image_files is not None and (notes := about_range(dataset.image_files)):
        with right, explained_errors():
            st.caption(plain(" ".join(notes)))
            _grey_range(dataset)


def _grey_range(dataset: Dataset) -> None:
    saved = dataset.data.grey_range
    with st.form(f"grey range {saved}", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        black, white = (
            st.number_input(label, value=value, format="%g", placeholder="Automatic")
            for label, value in zip(("Value of black", "Value of white"), saved or (None, None), strict=True)
        )
        submitted = st.form_submit_button("Set the range", help="Empty both to go back to the automatic one.")
    if submitted:
        session.configure(dataset.study, grey_range=None if black is None and white is None else (black, white))


def preview(dataset: Dataset) -> None:
    files = dataset.files.dropna(subset="image")
    for note in about_masks(files["mask"]):
        st.caption(note)
    if len(files):
        files = files.sample(min(SHOWN, len(files)), random_state=0)
        gallery(files, files["id"].to_list(), across=SHOWN, outline=True)


def identical(state: Snapshot) -> None:
    if len(state.duplicate_images):
        warning(duplicates.summary(state.duplicate_images))
        with st.expander("Identical images"):
            show_table(state.duplicate_images.drop(columns="same_as_row"), "identical-images")
