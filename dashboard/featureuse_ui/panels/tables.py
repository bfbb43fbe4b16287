"""Choosing the tables, their ids, the label and the group."""

from functools import partial
from pathlib import Path

import streamlit as st

from featureuse._base.errors import InputError, counted
from featureuse.data.join import NO_LABEL
from featureuse.data.layouts import LAYOUTS
from featureuse.data.proposals import id_columns
from featureuse.data.tables import TABLE_SUFFIXES, NoHeader
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import TableFile
from featureuse.study import dependencies
from featureuse.study.changes.data import add_data, group_candidates, remove_table, set_id
from featureuse.study.dataset import Dataset, names_of, table_of
from featureuse_ui import session
from featureuse_ui.picker import file_field, folder_field
from featureuse_ui.widgets import choose, choose_many, explained_errors, plain, removal, show_table, warning

PREVIEW_ROWS = 5
FEW_ROWS = 20  # a label that loses its only row is not the one to name


def files(dataset: Dataset) -> None:
    study, data = dataset.study, dataset.data
    for name, file in zip(names_of(data), data.tables, strict=True):
        with st.container(border=True):
            about, key, remove = st.columns([5, 3, 1.3], vertical_alignment="center")
            about.markdown(f"**{plain(name)}**")
            with remove:
                if removal(
                    f"table {file.path}", partial(dependencies.of_removing_table, dataset, study.settings(), file.path)
                ):
                    remove_table(study, file.path)
                    st.rerun()
            with explained_errors():
                table = table_of(study, file)
                size = f"{counted(len(table.frame), 'row')}, {counted(table.frame.shape[1], 'column')}."
                about.caption(plain(" ".join([size, *table.notes])))
                with key:
                    options = list(dict.fromkeys([*id_columns(table.frame), *table.frame.columns]))
                    chosen = choose(
                        f"Id column of {plain(name)}",
                        [*options, None],
                        file.id,
                        format_func=lambda column: column or "None",
                        help="It joins tables and finds images.",
                    )
                if chosen != file.id:
                    set_id(study, file.path, chosen)
                    st.rerun()
    with st.expander("Add another table", icon=":material/add:") if data.tables else st.container():
        _add(study, len(data.tables))
    if not data.tables:
        _add_data_set(study)


def _add_data_set(study: StudyFolder) -> None:
    kinds = ", ".join(layout.title for layout in LAYOUTS.values())
    root = folder_field(study, "Or a data set's folder", "data set", help=f"Recognised by their files: {kinds}.")
    with explained_errors():
        if root:
            with st.spinner("Looking through the folder"):
                add_data(study, root)
            del st.session_state["data set"]
            st.rerun()


def _add(study: StudyFolder, count: int) -> None:
    added = st.session_state.get("tables added", 0)
    path = file_field(study, "Table (CSV, Excel, Parquet or JSON Lines)", f"table {count} {added}", TABLE_SUFFIXES)
    with explained_errors():
        if path and (file := with_header_settled(study, path)):
            if not add_data(study, path, header=file.header):
                raise InputError(f"'{path.name}' is already one of the tables.")
            st.session_state["tables added"] = added + 1
            st.rerun()


def with_header_settled(study: StudyFolder, path: Path) -> TableFile | None:
    """Asks whether the first row holds names, where it does not look so."""
    file = TableFile(path=study.stored(path))
    try:
        table_of(study, file)
    except NoHeader as doubt:
        warning(str(doubt).partition(" Add a header")[0])
        answers = {False: "Data: the table has no header", True: "The column names"}
        file.header = st.radio("What is in the first row?", answers, None, answers.__getitem__, key=f"header {path}")
        return None if file.header is None else file
    return file


def conflicts(dataset: Dataset) -> None:
    for note in dataset.joined.notes:
        st.info(plain(note), icon=":material/table_rows:")
    for column, conflict in dataset.joined.conflicts.items():
        current = dataset.data.prefer.get(column)
        example = " against ".join(f"'{value}'" for value in conflict.example)
        question = f"The tables disagree on '{column}' in {conflict.rows:,} rows, for example {example}."
        with st.container(border=True):
            if current not in conflict.tables:
                warning(question)
            else:
                st.caption(plain(question))
            index = conflict.tables.index(current) if current in conflict.tables else None
            chosen = st.radio(
                f"Which table's {plain(column)} is right?", conflict.tables, index, plain, horizontal=True
            )
        if chosen and chosen != current:
            session.configure(dataset.study, prefer=dataset.data.prefer | {column: chosen})


def label_and_group(dataset: Dataset) -> None:
    data, columns = dataset.data, list(dataset.frame.columns)
    left, right = st.columns(2)
    with left:
        label = choose_many(
            "True label",
            columns,
            data.label,
            help=(
                "The full set of classes, not just 'this one or not'. Choose several columns if there is one per class."
            ),
        )
    with right:
        group = choose(
            f"{dataset.nouns.group.capitalize()} id",
            [None, *columns],
            data.group,
            format_func=lambda name: name or "None: every row is a different one",
            help="Several images of one individual are not independent. Ignoring that causes false alarms.",
        )
    if (label, group) != (data.label, data.group):
        session.configure(dataset.study, label=label, group=group)
    st.dataframe(dataset.frame.head(PREVIEW_ROWS), hide_index=True, placeholder="", alt="The first rows of the data")
    if data.label and group is None and (candidates := group_candidates(dataset)):
        warning(
            f"'{candidates[0]}' looks like the id of a {dataset.nouns.group} with several rows. If it is, choose it "
            "above."
        )


def matches(dataset: Dataset) -> None:
    counts = dataset.unmatched()
    labelled = counts[counts["label"] != NO_LABEL].set_index("label")
    lacking = labelled.iloc[:, 1:].sum()
    findings, labels = len(dataset.labels.conditions), counted(len(labelled), "label")
    if labelled.index.astype("str").str.contains(" + ", regex=False).any():
        labels = f"{counted(findings, 'finding')}, in {counted(len(labelled), 'combination')}"
    summary = f"{labelled['rows'].sum():,} rows with {labels}."
    if unlabelled := len(dataset.frame) - labelled["rows"].sum():
        summary += f" {unlabelled:,} more have no label, and are left out."
    if lacking.any():
        missing = ", ".join(f"{count:,} {where}" for where, count in lacking.items() if count)
        lost = labelled.iloc[:, 1:].max(axis=1)
        worst = (lost / labelled["rows"].clip(lower=FEW_ROWS)).idxmax()
        warning(
            f"{summary} Some found no match: {missing}. '{worst}' loses the largest share, {lost[worst]:,} of "
            f"{labelled.loc[worst, 'rows']:,}. Such rows are left out only of the tests that need what they lack."
        )
    elif dataset.label_warning:
        warning(summary)
    elif unlabelled:
        st.info(summary)
    else:
        st.success(summary + (" Every one found its match." if len(lacking) > 1 else ""), icon=":material/check:")
    with st.expander("Rows of each label", expanded=bool(lacking.any())):
        show_table(counts, "rows-by-label")
