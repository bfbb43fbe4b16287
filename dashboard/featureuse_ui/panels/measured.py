"""What a feature measures: its overlay on images, its values in each label, and how far it has been validated."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import streamlit as st

from featureuse._base.errors import InputError
from featureuse.data.kinds import Column, read_column
from featureuse.features.scorers import scorer_named
from featureuse.figures.distribution import counts_by_label, distribution
from featureuse.storage.settings import Feature
from featureuse.study.features import kind_of
from featureuse.study.previews import Preview, browsing_order, previews, spread_rows
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.panels import job
from featureuse_ui.widgets import chart, choose, download, places, plain

SHOWN = 6


def show(state: Snapshot) -> None:
    features = {one.name: one for one in state.settings.features if one.scorer}
    if not features:
        st.info("Tick a measured feature, or define one, to see it here.")
        return
    name = choose(
        "Feature",
        list(features),
        next(iter(features)),
        format_func=state.names.feature,
        width=420,
        key="measured",
    )
    feature, part = features[name], state.features[name]
    if isinstance(part, InputError):
        raise part
    scorer = scorer_named(str(feature.scorer))
    estimated = " Here it is estimated: it rests on what was found automatically." * part.origin.estimated
    st.markdown(plain(state.names.nouns.fill(scorer.description) if scorer.family != "Your own" else ""))
    st.caption(plain(" ".join([f"Validation: {scorer.validation}{estimated}", *part.notes])))
    has_images = bool(browsing_order(state))
    if part.pending.any() or not state.rows.any():
        if has_images:
            sample_preview(state, feature, "measured")
        if state.rows.any() and not job.active(state.study) and st.button("Measure all images"):
            session.compute_and_redraw(state.study)
        return
    column = read_column(part.values[name].where(state.rows), kind_of(state.dataset, feature))
    _distribution(state, column, state.names.feature(feature.name))
    if missing := part.problems.value_counts().head(3).to_dict():
        st.caption(plain("Without a value: " + " ".join(f"{count:,}: {reason}" for reason, count in missing.items())))
    if has_images:
        st.markdown("**By level**" if column.kind == "category" else "**From the lowest value to the highest**")
        # Marked images would only show the user's own answers.
        order = pd.Series(browsing_order(state))
        marked = [*feature.options.get("positives", ()), *feature.options.get("negatives", ())]
        fresh = order[~state.dataset.joined.ids[order].isin(marked).to_numpy()]
        rows = spread_rows(column, (fresh if len(fresh) else order).to_numpy(), 2 * SHOWN)
        overlays(
            previews(state.dataset, feature, rows, state.settings.seed),
            [column.spell(value) for value in column.values[rows]],
        )


def _distribution(state: Snapshot, column: Column, title: str) -> None:
    if np.isnan(column.values).all():
        st.info("No row has a value.")
        return
    counts = counts_by_label(column, state.dataset.label_text)
    st.markdown("**The share of each label's samples, by value**")
    chart(distribution(counts.rename(index=state.names.label), title), alt="The feature's values in each label")
    download("CSV", counts.reset_index(), "distribution", type="tertiary")


def sample_preview(state: Snapshot, feature: Feature, key: str) -> None:
    order, turned = browsing_order(state), st.session_state.get(f"{key} turned", 0)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("**Preview**", width="content")
        st.button(
            "Other images",
            key=f"{key} turn",
            type="tertiary",
            icon=":material/refresh:",
            on_click=st.session_state.update,
            args=[{f"{key} turned": turned + SHOWN}],
        )
    shown = previews(state.dataset, feature, np.roll(order, -turned)[:SHOWN], state.settings.seed)
    overlays(shown, [_spelled(one) for one in shown])


def _spelled(preview: Preview) -> str:
    if preview.measured is None:
        return ""
    value = preview.measured.value
    return preview.measured.problem or (f"{value:.3g}" if isinstance(value, float) else str(value))


def formula_preview(state: Snapshot, feature: Feature) -> None:
    part = state.feature_columns.of(feature)
    if part.pending.any():
        st.info("Its values will follow once the columns that it uses are computed.")
        return
    values: pd.Series = part.values[feature.name]
    st.caption(f"{values.notna().sum():,} of {len(values):,} rows have a value.")
    _distribution(state, read_column(values), feature.name or "The formula")


def overlays(shown: Sequence[Preview], captions: Sequence[str]) -> None:
    for preview, caption, column in zip(shown, captions, places(SHOWN), strict=False):
        if preview.picture is not None:
            column.image(preview.picture, width="stretch", alt=preview.id)
        column.caption(f"**{plain(caption)}**  \n{plain(preview.id)}" if caption else plain(preview.id))
