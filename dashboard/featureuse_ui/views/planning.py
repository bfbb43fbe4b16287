"""How much data to collect. It needs no study."""

import streamlit as st

from featureuse.evaluation.planning import plan
from featureuse_ui.widgets import show_table

MEASURES = {"sensitivity": "Sensitivity", "specificity": "Specificity"}


def show() -> None:
    st.title("How much data do we need?")
    st.markdown("Enough to show, four times in five, that a model meets your floors. All shares are in per cent.")
    floors, expected = {}, {}
    for (measure, title), column in zip(MEASURES.items(), st.columns(2, border=True), strict=True):
        with column:
            floor, hope = _share(f"{title} that you require"), _share(f"{title} that you expect of the model")
        if floor and hope:
            floors[measure], expected[measure] = floor, hope
    left, middle, right = st.columns(3)
    with left:
        prevalence = _share("Prevalence: cases among your patients")
        images = st.number_input("Images a patient", 1.0, 1000.0, 1.0, 1.0, format="%g")
    subgroups = middle.number_input(
        "Subgroups in which it must be shown", 1, 1000, help="5 for two sexes and three bands of age."
    )
    with right:
        smallest = _share("Patients in the smallest subgroup", placeholder=f"{100 / subgroups:.3g}")
    if not (floors and prevalence):
        st.info("Give a floor, what you expect of the model, and the prevalence.")
        return
    table = plan(
        floors,
        expected=expected,
        prevalence=prevalence,
        subgroups=subgroups,
        smallest=smallest,
        images_per_patient=images,
    )
    most = table.loc[table["patients"].idxmax()]
    pictures = f", with {most['images']:,} images" if images > 1 else ""
    st.success(
        f"Collect about **{most['patients']:,} patients**{pictures}. About **{most['cases']:,}** of them will be cases."
    )
    headings = ["Measure", "Floor", "Expected", "On its side, in each subgroup", "Cases", "Patients", "Images"]
    show_table(table, "plan", table.set_axis(headings, axis=1))
    st.caption(
        "A further image of the same patient counts for much less than a new patient. If the model is worse "
        "than you expect, "
        "it takes more."
    )


def _share(label: str, placeholder: str = "") -> float | None:
    given = st.number_input(label, 0.001, 99.999, None, 5.0, format="%g", placeholder=placeholder)
    return None if given is None else given / 100
