"""The column editor. The user's files stay as they are."""

import pandas as pd
import streamlit as st

from featureuse._base.errors import checked
from featureuse.data.cells import as_text, spell
from featureuse.data.edits import ColumnEdit
from featureuse.data.kinds import infer_kind, read_column
from featureuse.study.changes.data import edit_column
from featureuse.study.dataset import Dataset
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.widgets import choose, choose_many, explained_errors, plain

KINDS = {
    "numeric": "A number",
    "ordinal": "Levels in an order",
    "category": "Categories without an order",
    "angle": "An angle, 0 to 360",
    "angle:180": "An axis, 0 to 180",
}
MOST_LEVELS = 200


def show(dataset: Dataset) -> None:
    edits = dataset.data.columns
    with st.expander("Edit a column", icon=":material/edit:"), explained_errors():
        st.caption("Mark values as missing, merge levels, cut numbers into bins, or set a column's kind or name.")
        name = st.selectbox(
            "Column to edit",
            list(dataset.unedited.frame),
            None,
            lambda column: column + " (edited)" * (column in edits),
            key="edited column",
        )
        if name:
            _form(dataset, dataset.unedited.frame[name], edits.get(name, ColumnEdit()))


def class_names(state: Snapshot) -> None:
    codes = state.dataset.labels.findings
    if not state.dataset.labels.discrete or len(codes) > MOST_LEVELS:
        return
    with st.expander("Name the classes", icon=":material/label:"), st.form("class names", border=False):
        table = pd.DataFrame({"Code": codes, "Name": list(map(state.names.label, codes))})
        edited = st.data_editor(table, hide_index=True, disabled=["Code"], alt="The names of the classes")
        if st.form_submit_button("Save the names"):
            names = {code: (name or "").strip() for code, name in edited.to_numpy() if name != state.names.label(code)}
            session.configure(
                state.study, names={code: name for code, name in (state.settings.data.names | names).items() if name}
            )


def _form(dataset: Dataset, values: pd.Series, saved: ColumnEdit) -> None:
    name = str(values.name)
    key = f"column {name} {saved}"
    levels = as_text(values.value_counts().head(MOST_LEVELS).index.to_series()).to_list()
    left, right = st.columns(2)
    title = left.text_input("Display name", saved.title or "", placeholder=name, key=f"{key} title")
    with right:
        missing = choose_many(
            "Values that mean 'not known'", levels, saved.missing, accept_new_options=True, key=f"{key} missing"
        )
    merge = _merges(key, [level for level in levels if level not in missing], saved.merge)
    plain_values = ColumnEdit(missing=missing, merge=merge).applied(values)
    numeric = infer_kind(plain_values) != "category"
    left, right = st.columns(2)
    with left:
        kind = choose("Kind", {None: "As its values suggest", **KINDS}, saved.kind, key=f"{key} kind")
    bins, order = "", []
    with right:
        if numeric:
            bins = st.text_input(
                "Start a new bin at",
                " ".join(map(spell, saved.bins)),
                placeholder="For example: 40 60",
                key=f"{key} bins",
            )
        elif kind == "ordinal":
            own = as_text(plain_values).dropna().unique()[:MOST_LEVELS].tolist()
            order = choose_many("Its levels, from lowest to highest", own, saved.order, key=f"{key} order")
    fields = {"missing": missing, "merge": merge, "order": order, "kind": kind, "title": title.strip() or None}
    edit = checked(ColumnEdit, fields | {"bins": bins.replace(", ", " ").replace(";", " ").split()}, "The bins")
    with st.container(), explained_errors():
        _preview(edit.applied(values), kind)
    with st.container(horizontal=True):
        save = st.button("Save the column", type="primary", disabled=edit == saved)
        undo = st.button("Back to the file's values", disabled=saved == ColumnEdit())
    if save or undo:
        edit_column(dataset.study, name, edit if save else ColumnEdit())
        st.rerun()


def _merges(key: str, levels: list[str], saved: dict[str, str]) -> dict[str, str]:
    """One row for each merged level, and an empty one for the next."""
    merged: dict[str, str] = {}
    for number, target in enumerate([*dict.fromkeys(saved.values()), ""]):
        left, right = st.columns(2)
        with left:
            own = [level for level, into in saved.items() if into == target]
            sources = choose_many("Merge these values", levels, own, key=f"{key} merge {number}")
        into = right.text_input("Into", target, placeholder=" / ".join(sources), key=f"{key} into {number}").strip()
        merged |= dict.fromkeys(sources, into or " / ".join(sources))
    return merged


def _preview(values: pd.Series, kind: str | None) -> None:
    column = read_column(values, kind)
    known = pd.Series(column.values).dropna()
    counts = known.value_counts().sort_index()
    if len(counts) > 12 and not column.levels:
        summary = f"From {column.spell(known.min())} to {column.spell(known.max())}."
    else:
        summary = ", ".join(f"{column.spell(level)} ({count:,})" for level, count in counts.head(12).items())
        summary += ", …" if len(counts) > 12 else "."
    st.info(plain(f"{KINDS[column.kind]}. {summary} {len(values) - len(known):,} missing."))
