"""Some rows of a study as their images, or as a table where it has none."""

import numpy as np
import streamlit as st

from featureuse._base.arrays import Bools, Floats
from featureuse.study.results import Results
from featureuse_ui.widgets import download, gallery, plain

SHOWN = 12


def show(results: Results, title: str, rows: Bools, scores: dict[str, Floats], order: Floats, key: str) -> None:
    """`rows` are among the tested ones. Those lowest in `order` come first."""
    chosen = np.flatnonzero(rows)[np.argsort(order[rows], kind="stable")]
    dataset, labels = results.state.dataset, results.question.labels.text().iloc[chosen].to_numpy()
    files = dataset.files.loc[results.rows[chosen]].assign(
        label=labels, **{name: values[chosen] for name, values in scores.items()}
    )
    st.markdown(f"**{plain(title)}**")
    if files.empty:
        return
    table = files[["id", "label", *scores]]
    if len(shown := files.dropna(subset="image")):
        pages = -(-len(shown) // SHOWN)
        page = st.number_input(f"Page, of {pages}", 1, pages, width=150) if pages > 1 else 1
        shown = shown.iloc[(page - 1) * SHOWN : page * SHOWN]
        captions = [
            f"{row['id']}, {results.audit.names.label(row['label'])}: "
            + " → ".join(f"{row[name]:.2g}" for name in scores)
            for row in shown.to_dict("records")
        ]
        gallery(shown, captions)
        st.caption(
            f"{len(shown)} of the {files['image'].count():,} that have an image, those farthest from the "
            "threshold first."
        )
    else:
        st.dataframe(table.head(SHOWN), hide_index=True, alt=title)
    download("Download all of these rows", table, key, type="tertiary", key=f"download {key}")
