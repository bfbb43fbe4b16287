"""The dissertation's experiments."""

import streamlit as st

from featureuse._base.methods import Entry
from featureuse.examples import data_sets
from featureuse.examples.data_sets import DATA_SETS
from featureuse.experiments.methods import EXPERIMENTS
from featureuse.storage import library
from featureuse_ui import session
from featureuse_ui.panels import analysis
from featureuse_ui.picker import path_field

OWN_STUDY = "Published experiments"
NAMED = {"cub": "Two species, with a comma between", "coco": "Categories, with commas between"}


def show() -> None:
    st.title("Published experiments")
    st.markdown(
        "From Christian Reimers' dissertation. Each is computed when you run it, and set beside the published result."
    )
    offered: dict[str, Entry] = {**EXPERIMENTS, **DATA_SETS}
    study = session.current()
    saved = (
        [one.options.get("name") for one in study.settings().analyses if one.kind == "experiment"]
        if study and study.exists()
        else []
    )
    last = saved[-1] if saved else None
    name = session.remembered(
        "experiment", list(offered), "Experiment", last, format_func=lambda name: offered[name].title, width=480
    )
    if name in DATA_SETS:
        st.caption(offered[name].description)
        _data_set(name)
    elif not (study and study.exists() and (saved or study.settings().name == OWN_STUDY)):
        st.caption(offered[name].description)
        if st.button(
            "Open a study for the experiments", type="primary", help="So that they stay out of your own report."
        ):
            session.open_study(
                library.started(OWN_STUDY, reuse=True),
                "experiments",
                experiment=name,
            )
    else:
        analysis.show(
            session.required(),
            "experiment",
            None,
            {"name": name},
            "Run it",
            asked=["folder"] * EXPERIMENTS[name].digits,
            about=offered[name].description,
        )


def _data_set(name: str) -> None:
    root = path_field("The data set's folder", f"folder of {name}")
    chosen = st.text_input(NAMED[name], placeholder="Optional").split(",") if name in NAMED else []
    if st.button("Set up the study", type="primary", disabled=root is None, help="Then add your model.") and root:
        with st.spinner("Looking through the folder"):
            study = data_sets.build(
                library.unused_folder(name), name, root.resolve(), [one.strip() for one in chosen if one.strip()]
            )
        session.open_study(study, "data")
