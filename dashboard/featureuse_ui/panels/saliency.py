"""Saliency maps in a grid of images by methods by models."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from featureuse._base.errors import DoesNotFit, InputError
from featureuse.explain.methods import SALIENCY
from featureuse.figures.pictures import HEAT_LEGEND
from featureuse.storage.settings import Model
from featureuse.study.dataset import Dataset
from featureuse.study.saliency import MapStyle, overlay, saliency_panel
from featureuse.study.snapshot import Snapshot
from featureuse_ui.widgets import choose_many, figure_downloads, gallery, plain

ACROSS = 6


def methods_of(models: Sequence[Model]) -> dict[str, str]:
    fitting = (method for method in SALIENCY.values() if any(not method.obstacle(model.abilities) for model in models))
    return {method.name: method.title for method in fitting}


def controls(dataset: Dataset, models: Sequence[Model], key: str, *, first: bool = True) -> MapStyle:
    """`first` starts with a method chosen."""
    if not (offered := methods_of(models)):
        st.caption("Saliency maps need the model itself, not only its scores.")
        return MapStyle([])
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        methods = choose_many(
            "Saliency maps",
            list(offered),
            [next(iter(offered))] * first,
            format_func=offered.get,
            key=f"{key} methods {len(offered)}",
            placeholder="Show where the model looks",
            help="\n".join(f"- **{SALIENCY[name].title}.** {SALIENCY[name].description}" for name in offered),
            width=480,
        )
        opacity = st.slider("Opacity", 0.0, 1.0, 0.7, 0.1, key=f"{key} opacity", width=160)
        outline = "mask" in dataset.listings and st.toggle("Mask's outline", key=f"{key} outline")
    if methods:
        augmented = any(model.network and model.network.copies > 1 for model in models)
        st.caption(HEAT_LEGEND + (" With several copies, a map shows the plain image alone." if augmented else ""))
    return MapStyle(methods, opacity, outline)


def rows_of_maps(state: Snapshot, model: Model, target: str, rows: Sequence[int], style: MapStyle) -> None:
    """Any click stops the drawing. Finished maps are kept."""
    for method in style.methods:
        title = st.empty()
        title.caption(plain(f"{SALIENCY[method].title}: {model.name}, {target}"))
        for done, (column, row) in enumerate(zip(st.columns(ACROSS), rows, strict=False)):
            try:
                with column, st.spinner(f"{done + 1} of {len(rows)}"):
                    drawn = overlay(state, model, target, row, method, style)
                column.image(
                    drawn.picture, plain(drawn.caption) or None, "stretch", alt=f"{SALIENCY[method].title} map"
                )
            except DoesNotFit as reason:
                title.caption(plain(f"{SALIENCY[method].title} does not fit '{model.name}'. {reason}"))
                break
            except InputError as reason:
                column.caption(plain(reason))


def panel_downloads(
    state: Snapshot, models: Sequence[Model], target: str, rows: Sequence[int], style: MapStyle, key: str
) -> None:
    if style.methods and len(rows):
        figure = partial(saliency_panel, state, models, target, rows, style)
        figure_downloads(figure, f"Saliency for {target}", key)


def originals(dataset: Dataset, rows: Sequence[int]) -> None:
    files = dataset.files.loc[list(rows)]
    gallery(files, [f"{files['id'][row]}, {dataset.label_text[row]}" for row in rows], across=ACROSS)
