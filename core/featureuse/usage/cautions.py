"""Warnings about the table as a whole."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from featureuse._base.errors import counted, listing
from featureuse.data.cells import NO_NUMBER
from featureuse.data.findings import uncertain_rows
from featureuse.data.kinds import Column
from featureuse.data.labels import MANY_LEFT_OUT, about_unlabelled
from featureuse.data.proposals import is_discrete
from featureuse.usage.question import MOST_COVARIATE_LEVELS, Question

MOST_LABEL_LEVELS = 300
UNKNOWN_CODES = (-1, -9, -99, -999, -9999)


@dataclass(frozen=True)
class Caution:
    message: str
    note: str  # the short form, which travels with every row of the results
    features: tuple[str, ...] = ()  # or only with those of these features


def cautions(question: Question) -> list[Caution]:
    found = _about_missing_and_uncertain(question)
    if finer := _finer_labels(question):
        found.append(
            Caution(
                f"{listing(finer, 4)} may be a finer label than {listing(question.label_columns, 4)}. Whatever differs "
                "between its classes can look used. Make the finer one the label, with all its columns.",
                f"{listing(finer, 2)} may be a finer label.",
            )
        )
    if question.inputs_cause_label:
        found.append(
            Caution(
                "The model's inputs cause the label. Among rows with one label, its causes are then linked to each "
                "other, so a column that the model never received can be called used. Adjust for the model's inputs, "
                "or change the column and score again.",
                "The inputs cause the label, so a column that the model never received can look used.",
            )
        )
    if question.copies:
        found.append(
            Caution(
                f"{question.copies:,} rows repeat another row in label, scores and features, as if the table had been "
                "pasted twice. Each is tested as one with its original. Remove them, or set the group.",
                f"{question.copies:,} repeated rows are grouped with their originals.",
            )
        )
    for column in question.adjusted:
        if column.may_be_codes and len(column.as_categories().levels) > MOST_COVARIATE_LEVELS:
            found.append(
                Caution(
                    f"'{column.name}' is adjusted for as a quantity. If its whole numbers are codes, they are too many "
                    "to adjust for, and verdicts can be wrong: make it the group. Otherwise give its kind.",
                    f"'{column.name}' is adjusted for as a quantity, but may hold codes.",
                )
            )
    found += _about_group(question)
    if vague := [name for name in question.labels.names if name.lower() in NO_NUMBER - {"none"}]:
        found.append(
            Caution(
                f"The label '{vague[0]}' is treated as one class. If its rows are of several classes, whatever differs "
                "between those can look used. Leave them out with a filter, or empty their label.",
                f"The label '{vague[0]}' may mix several classes.",
            )
        )
    if lonely := _lonely_labels(question):
        found.append(
            Caution(
                f"{counted(len(lonely), 'row is', 'rows are')} alone in their label ({listing(lonely, 3)}), so they "
                "add little or nothing. Check its spelling or, where they are many, add rows or use a coarser label.",
                f"{counted(len(lonely), 'row is', 'rows are')} alone in their label.",
            )
        )
    if question.groups is not None and (share := np.bincount(question.groups).max() / len(question.groups)) > 0.25:
        found.append(
            Caution(
                f"One group of '{question.group}' holds {share:.0%} of the rows, which therefore count for little. "
                "If its id only stands for 'not known', empty those cells.",
                f"One group holds {share:.0%} of the rows.",
            )
        )
    if len(question.labels.names) == 1 and not question.labels.continuous:
        found.append(
            Caution(
                "Every row has the same label, so nothing is conditioned on. Check the label column.",
                "Every row has the same label.",
            )
        )
    return found


def _about_group(question: Question) -> list[Caution]:
    if question.group is not None or not (ids := question.id_like):
        return []
    message = (
        f"'{ids[0]}' looks like the id of something with several rows, such as a patient, but no group is set. "
        "Such rows are not independent, which causes false alarms and too narrow intervals. Make it the group."
    )
    return [Caution(message, f"No group is set, but '{ids[0]}' looks like one.")]


def about_rows(question: Question) -> list[str]:
    """Those that also hold for rates. A subgroup's gaps and codes are levels there."""
    found = [*_about_missing_and_uncertain(replace(question, features={})), *_about_group(question)]
    return [caution.message for caution in found]


def _about_missing_and_uncertain(question: Question) -> list[Caution]:
    found, labels = [], question.labels
    scored = np.logical_or.reduce([~np.isnan(scores) for scores in question.predictions.values()])
    if message := about_unlabelled(labels, scored):
        found.append(
            Caution(message, f"{(scored & (labels.codes < 0)).sum():,} rows with an empty label are left out.")
        )
    labelled = scored & (labels.codes >= 0)
    if (lost := int((labelled & ~question.usable).sum())) > MANY_LEFT_OUT * labelled.sum():
        gappy = [column.name for column in question.adjusted if np.isnan(column.values[labelled]).any()]
        found.append(
            Caution(
                f"{lost:,} of {labelled.sum():,} rows are left out because {listing(gappy, 4)}, which is adjusted for, "
                "is empty in them. Fill it in, or do not adjust for it.",
                f"{lost:,} rows are left out, where {listing(gappy, 2)} is empty.",
            )
        )
    tested = scored & question.usable
    empty = {name: int(np.isnan(column.values[tested]).sum()) for name, column in question.features.items()}
    if sparse := [
        name for name, count in empty.items() if count > tested.sum() / 2 and name not in question.unreadable
    ]:
        found.append(
            Caution(
                f"Most rows have no value for {listing(sparse, 4)} ({empty[sparse[0]]:,} of {tested.sum():,}"
                f"{' for the first' * (len(sparse) > 1)}), so those verdicts hold only for the rest. If this is a "
                "column of your table in which an empty cell means no, write 0 there.",
                "Most rows have no value for this feature.",
                tuple(sparse),
            )
        )
    for column in [*question.features.values(), *question.adjusted]:
        if (code := _unknown_code(column)) is not None:
            found.append(
                Caution(
                    f"'{column.name}' is {code} in {counted(int((column.values == code).sum()), 'row')}, and is never "
                    "negative otherwise. That is taken as its lowest value. If it means 'not known', empty those "
                    "cells, or say so under Data and models, Edit a column.",
                    f"The {code} in '{column.name}' is taken as a value, and may mean 'not known'.",
                    (column.name,) if column.name in question.features else (),
                )
            )
    if (uncertain := uncertain_rows(labels.discrete)) is not None and (count := int((uncertain & labelled).sum())):
        found.append(
            Caution(
                f"The label is -1 in {counted(count, 'row')}. The tests take that as a class of its own, and "
                "sensitivity, specificity and AUC as negative. If it means 'uncertain', say how to count it under Data "
                "and models, or with --uncertain-labels positive, negative or missing.",
                "The label -1 is a class of its own, and negative in rates.",
            )
        )
    return found


def _unknown_code(column: Column) -> int | None:
    """Its only negative value, if that is a usual code for 'not known'. With 0 and 1 alone, -1 is a level."""
    negative = pd.unique(column.values[column.values < 0])
    if len(negative) == 1 and negative[0] in UNKNOWN_CODES and np.nanmax(column.values) > 1:
        return int(negative[0])
    return None


def _lonely_labels(question: Question) -> list[str]:
    labels = question.labels
    counts = np.bincount(labels.codes[labels.codes >= 0])
    lonely = np.flatnonzero(counts == 1)
    # Some patterns of findings, and some values of a measured target, are always rare.
    expected = len(labels.discrete) != 1 or not labels.discrete[0].levels
    return [] if expected and len(lonely) < counts.sum() / 2 else [labels.names[code] for code in lonely]


def _finer_labels(question: Question) -> list[str]:
    """Columns whose classes each lie within one label, and 0/1 columns that exclude a 0/1 label."""
    labels = question.labels
    if len(labels.names) < 2:
        return []
    flags = [column.values for column in labels.discrete if np.isin(column.values[labels.codes >= 0], [0, 1]).all()]
    positive = np.any(np.array(flags) == 1, axis=0) if len(flags) == len(labels.discrete) else None
    handled = {question.group, *(column.name for column in question.adjusted)}
    others = question.other_columns
    found = []
    for name in others.columns:
        if name in handled or not is_discrete(others[name]):
            continue
        codes, levels = pd.factorize(others[name])
        known = (codes >= 0) & (labels.codes >= 0)
        if not 2 <= len(levels) <= min(known.sum() / 15, MOST_LABEL_LEVELS):
            continue
        pairs = codes[known] * len(labels.names) + labels.codes[known]
        counts = np.bincount(pairs, minlength=len(levels) * len(labels.names)).reshape(len(levels), -1)
        strays = known.sum() - counts.max(axis=1).sum()
        # A second source of labels may disagree on a few rows.
        nested = strays <= 0.02 * (known.sum() - counts.sum(axis=0).max())
        splits = (np.bincount(counts.argmax(axis=1), counts.max(axis=1) >= 5) > 1).any()
        if nested and splits:
            found.append(name)
        elif positive is not None and set(levels) == {0, 1}:
            own = (codes == list(levels).index(1))[known]
            if own.mean() * positive[known].sum() >= 8 and not (own & positive[known]).any():
                found.append(name)
    return found
