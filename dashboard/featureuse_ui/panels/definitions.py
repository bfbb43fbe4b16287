"""The settings of each way to define a feature. A form returns them, or None while they are incomplete."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import streamlit as st

from featureuse._base.arrays import Pixels
from featureuse._base.errors import listing
from featureuse.data.coco import read_coco
from featureuse.data.images import thumbnail
from featureuse.data.keypoints import keypoint_names
from featureuse.features import formula as formulas
from featureuse.features.options import Color
from featureuse.features.regions import range_around
from featureuse.storage.settings import Feature
from featureuse.study.dataset import files_behind
from featureuse.study.previews import browsing_order, previews
from featureuse.study.snapshot import Snapshot
from featureuse_ui.picker import file_field, path_field
from featureuse_ui.pointer import Box, point_at
from featureuse_ui.widgets import choose, kept, plain

Options = dict[str, Any]
MOST_LISTED = 60
PLACES = {
    "image": "In the whole image",
    "inside": "Inside the mask",
    "outside": "Outside the mask",
    "around": "Around a keypoint",
    "between": "Between two keypoints",
}
COLOR_MEASURES = {"share": "How much of it there is", "hue": "Its mean hue"}
REGION_MEASURES = {
    "brightness": "Brightness",
    "contrast": "Contrast",
    "saturation": "Saturation",
    "hue": "Mean hue",
    "similarity": "Similarity to a colour",
    "area": "Area",
}
OBJECT_MEASURES = {
    "area": "Its share of the image",
    "x": "Position from left to right",
    "y": "Position from top to bottom",
    "side": "Left or right half",
    "level": "Top or bottom half",
    "angle": "Direction from the centre",
}


def _pick(label: str, choices: Mapping[str, str], current: str | None, key: str) -> str:
    return choose(label, choices, current if current in choices else next(iter(choices)), **kept(key))


def _sample_image(state: Snapshot, key: str) -> Pixels:
    order = browsing_order(state)
    number = st.number_input("Image", 1, len(order), width=150, **kept(f"{key} image"))
    return np.asarray(thumbnail(state.dataset.files["image"][order[number - 1]], 440))


def color(state: Snapshot, saved: Options, key: str) -> Options | None:
    start = Color().model_dump() | saved

    def set_range(ranges: Mapping[str, Any]) -> None:
        low, high = map(round, ranges["hue"])
        values = {
            "from": low,
            "to": high,
            **{part: tuple(map(round, ranges[part])) for part in ("saturation", "value")},
        }
        st.session_state.update({f"{key} {part}": value for part, value in values.items()})

    def take_color(box: Box) -> None:
        row, column = (min(int(at * side), side - 1) for at, side in zip(box[1::-1], pixels.shape, strict=False))
        set_range(range_around(tuple(pixels[row, column].tolist())))
        st.session_state[f"{key} clicked {st.session_state[f'{key} image']}"] = box

    if f"{key} from" not in st.session_state:
        set_range(start)
    left, middle, right = st.columns([3, 3, 4], vertical_alignment="top")
    with left:
        pixels = _sample_image(state, key)
        number = st.session_state[f"{key} image"]
        point_at(
            pixels, f"{key} pointer", "Click the colour", take_color, st.session_state.get(f"{key} clicked {number}")
        )
        st.caption("Click the colour in the image, or set its range.")
    with right:
        hints = "Red is 0, yellow 60, green 120, blue 240. A range may pass through 0, as from 340 to 20."
        ends = zip(st.columns(2), ("from", "to"), strict=True)
        options: Options = {
            "hue": [own.slider(f"Hue {end}", 0, 360, help=hints, **kept(f"{key} {end}")) for own, end in ends]
        }
        for own, part, title in zip(st.columns(2), ("saturation", "value"), ("Saturation", "Brightness"), strict=True):
            options[part] = own.slider(title, 0, 100, **kept(f"{key} {part}"))
        names = list(keypoint_names(state.dataset.frame))
        needing_outlines = {"inside", "outside"} - {start["where"]}  # a saved one stays
        places = {
            name: title for name, title in PLACES.items() if state.dataset.has_outlines or name not in needing_outlines
        }
        options["where"] = where = _pick("Where", places, start["where"], f"{key} where")
        if count := {"around": 1, "between": 2}.get(where):
            if not names:
                st.info("Add a table of keypoints under Data and models: columns NAME_x and NAME_y, in pixels.")
                return None
            chosen = [name for name in start["keypoints"] if name in names][:count]
            options["keypoints"] = st.multiselect(
                "Keypoints", names, chosen, max_selections=count, **kept(f"{key} {where}")
            )
            if len(options["keypoints"]) < count:
                return None
        if where == "around":
            options["radius"] = st.slider(
                "Radius, as a share of the image", 0.01, 1.0, float(start["radius"]), **kept(f"{key} radius")
            )
        options["measure"] = _pick("Measure", COLOR_MEASURES, start["measure"], f"{key} measure")
    [preview] = previews(
        state.dataset,
        Feature(name="", scorer="color", options=options),
        [browsing_order(state)[number - 1]],
        state.settings.seed,
    )
    if preview.picture is not None:
        middle.space(68)  # level with the image beside it
        middle.image(preview.picture, "What counts as that colour", "stretch", alt="What counts as that colour")
    return options


def region(state: Snapshot, saved: Options, key: str) -> Options | None:
    def set_box(box: Box) -> None:
        left, top, right, bottom = (round(100 * edge) for edge in box)
        if left < right and top < bottom:
            st.session_state.update({f"{key} across": (left, right), f"{key} down": (top, bottom)})

    sources = ["A box", "A folder of part masks"]
    boxed = (
        st.radio("The region is", sources, int("folder" in saved), horizontal=True, **kept(f"{key} source"))
        == sources[0]
    )
    left, right = st.columns(2)
    options: Options = {}
    if boxed:
        if f"{key} across" not in st.session_state:
            set_box(saved.get("box", (0, 0, 0.25, 0.25)))
        across, down = (
            right.slider(f"{way.capitalize()}, in per cent", 0, 100, **kept(f"{key} {way}"))
            for way in ("across", "down")
        )
        options["box"] = (np.array([across, down]).T.ravel() / 100).tolist()
        with left:
            pixels = _sample_image(state, key)
            (x0, y0), (x1, y1) = (np.reshape(options["box"], (2, 2)) * pixels.shape[1::-1]).astype(int)
            shown = pixels // 2
            shown[y0:y1, x0:x1] = pixels[y0:y1, x0:x1]
            point_at(shown, f"{key} pointer", "Drag a box", set_box)
            st.caption("Drag a box over the image.")
    else:
        with left:
            current = state.study.path(saved["folder"]) if "folder" in saved else None
            folder = path_field(
                "Folder of part masks", f"{key} folder", current=current, help="White on black, named like the images."
            )
        if folder is None:
            return None
        options["folder"] = state.study.stored(folder)
    with right:
        measures = {name: title for name, title in REGION_MEASURES.items() if name != "area" or not boxed}
        options["measure"] = _pick("Measure", measures, saved.get("measure"), f"{key} measure")
        if options["measure"] == "similarity":
            options["color"] = st.color_picker("The colour", saved.get("color", "#ffd700"), **kept(f"{key} color"))
    return options


def coco_object(state: Snapshot, saved: Options, key: str) -> Options | None:
    study = state.study
    own = (
        path for table in state.settings.data.tables if table.layout == "coco" for path in files_behind(study, table)
    )
    current = study.path(saved["file"]) if saved else next(own, None)
    file = file_field(study, "COCO annotations", f"{key} file", [".json"], current)
    if file is None:
        return None
    shapes = read_coco(file).shapes
    left, right = st.columns(2)
    with left:
        names = sorted(shapes, key=lambda name: -len(shapes[name]))
        category = choose("Category", names, saved.get("category", next(iter(names), None)), **kept(f"{key} category"))
    with right:
        measure = _pick("Measure", OBJECT_MEASURES, saved.get("measure"), f"{key} measure")
    return {"file": study.stored(file), "category": category, "measure": measure}


def rating(state: Snapshot, saved: Options, key: str) -> Options | None:
    start = ", ".join(saved.get("levels", ["none", "some", "much"]))
    text = st.text_input("The answers, separated by commas", start, width=420, **kept(f"{key} levels"))
    ordered = st.checkbox("They have an order, from low to high", saved.get("ordered", True), **kept(f"{key} ordered"))
    levels = list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
    levels = saved["levels"] if saved and text == start else levels
    if dropped := [level for level in saved.get("levels", []) if level not in levels]:
        st.caption(plain(f"Images rated {listing(dropped)} will count as unrated, until that answer is back."))
    return saved | {"levels": levels, "ordered": ordered}


def formula(state: Snapshot, saved: Options, key: str) -> Options | None:
    text = st.text_input(
        "Formula", saved.get("formula", ""), placeholder='age > 60 and sex = "male"', **kept(f"{key} formula")
    )
    names = dict.fromkeys([*state.dataset.frame, *state.feature_names, *state.predictions])
    titled = {title: name for name in state.feature_names if (title := state.names.feature(name)) not in names}
    shown = {name: title for title, name in titled.items() if name not in state.dataset.frame}
    listed = ", ".join(formulas.spelled(shown.get(name, name)) for name in list(names)[:MOST_LISTED])
    st.caption(plain(f"{formulas.HELP}. The columns are:"))
    st.code(listed, None, wrap_lines=True)  # not Markdown, so that a copied name is exact
    return {"formula": formulas.renamed(text, titled)} if text.strip() else None
