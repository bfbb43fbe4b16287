"""A table that was merged before it came to us can have several rows an image."""

from collections.abc import Callable, Sequence

import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from featureuse._base.errors import InputError
from featureuse.data.cells import as_text
from featureuse.data.folding import MOST_CLASSES, fold
from featureuse.data.proposals import is_discrete, names_images
from featureuse.data.scores import LabelIndex
from featureuse.usage.question import OneOrMore, Question

IDS_LOOKED_AT = 200  # before the whole table is folded


def one_row_a_sample(
    asked: Callable[..., Question], table: pd.DataFrame, predictions: OneOrMore
) -> tuple[Question, list[str]]:
    """The question on this table or, with a note, on its folded form."""
    question = asked(table, predictions=predictions)
    if folded := _folded(question):
        return asked(folded[0], predictions=folded[1]), [folded[2]]
    return question, []


def _folded(question: Question) -> tuple[pd.DataFrame, Sequence[str], str] | None:
    """The folded table, its predictions and a note, where the rows of an id differ only in their label or class.

    A patient's several images differ in their scores, and stay as they are.
    """
    table, predictions = question.table, list(question.predictions)
    tested = [*question.features, *(column.name for column in question.adjusted)]
    keys = [name for name in table if names_images(name) and name not in tested and is_discrete(table[name])]
    for key in dict.fromkeys(filter(None, [*keys, question.group])):
        repeats = table[table[key].notna() & table[key].duplicated(keep=False)]
        rows = repeats[repeats[key].isin(repeats[key].head(IDS_LOOKED_AT))].groupby(key)
        if repeats.empty or not _agree(rows, tested):
            continue
        same_scores = _agree(rows, predictions)
        if same_scores and any(is_discrete(table[name]) for name in predictions):  # grades agree by chance
            continue
        classes = [] if same_scores else _class_columns(question, repeats, key)
        if not (same_scores or classes):
            continue
        needed = [key, *filter(None, [question.group]), *question.label_columns, *tested, *predictions]
        try:
            folded = fold(table[list(dict.fromkeys([*needed, *classes[:1]]))], key, "the table")
        except InputError:  # a few rows that share an id, which are tested as a group
            continue
        if folded.left_out or set(folded.findings) - {*(classes or question.label_columns)}:
            continue
        if key not in keys and not folded.findings:  # copies within a group count as that group
            continue
        others = table.drop(columns=folded.frame.columns, errors="ignore").drop(columns=list(folded.spread))
        first = others[table[key].isna() | ~table[key].duplicated()].reset_index(drop=True)
        spread = [column for name in predictions for column in folded.spread.get(name, [name])]
        return folded.frame.join(first), spread, folded.note
    return None


def _agree(rows: DataFrameGroupBy, columns: list[str]) -> bool:
    return all(rows[name].nunique().max() <= 1 for name in columns)


def _class_columns(question: Question, repeats: pd.DataFrame, key: str) -> list[str]:
    """Those that name, once for each id, the label that a row's score is for."""
    if len(repeats) < 0.9 * len(question.table):
        return []
    labels = LabelIndex(question.labels.findings)
    return [
        name
        for name in question.other_columns.columns.drop(key)
        if is_discrete(repeats[name])
        and sum(map(bool, map(labels.named, as_text(repeats[name].drop_duplicates().dropna().head(MOST_CLASSES))))) > 1
        and not repeats[[key, name]].duplicated().any()
    ]
