"""Choosing the folders of images and masks."""

import streamlit as st

from featureuse.api import Dataset, InputError, Snapshot, duplicates
from featureuse_ui import session
from featureuse_ui.picker import folder_field
from featureuse_ui.widgets import explained_errors, gallery, show_table, warning

FIELDS = {
    "images": ("Image folder", "Each image is named after its row's id. Subfolders are searched too."),
    "masks": ("Mask folder", "White lesion on black, named ID.png or ID_segmentation.png."),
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


def preview(dataset: Dataset) -> None:
    files = dataset.files.dropna(subset="image")
    if len(files):
        files = files.sample(min(SHOWN, len(files)), random_state=0)
        gallery(files, files["id"].to_list(), across=SHOWN, outline=True)


def identical(state: Snapshot) -> None:
    if len(state.duplicate_images):
        warning(duplicates.summary(state.duplicate_images))
        with st.expander("Identical images"):
            show_table(state.duplicate_images.drop(columns="same_as_row"), "identical-images")
