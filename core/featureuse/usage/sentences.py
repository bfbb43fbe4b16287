"""A verdict and its figures in plain words."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools
from featureuse._base.errors import counted
from featureuse.data.names import Names, joined, uncapitalised
from featureuse.data.scores import Score
from featureuse.usage.question import Question
from featureuse.usage.verdicts import NO_EVIDENCE, NOT_TESTABLE

STRENGTHS = ((0.5, "very strong"), (0.3, "strong"), (0.1, "moderate"), (0.0, "slight"))
Row = Mapping[Any, Any]
NO_BOUND = 0.995  # a bound on a gap that prints as 100 points says nothing


def strength_word(cell: Row) -> str:
    """It follows the interval's lower end, which is what is certain."""
    low, high = (
        next(word for least, word in STRENGTHS if cell[end] >= least) for end in ("strength_low", "strength_high")
    )
    return low if low == high else f"{low} to {high}" if low == "slight" else f"at least {low}"


def strength_in_words(cell: Row) -> str:
    return (
        f"Over all labels, the link is {strength_word(cell)}: strength "
        f"{with_interval(cell['strength'], cell['strength_low'], cell['strength_high'], '.2f')}."
    )


def score_name(column: str, names: Names) -> str:
    model, target = Score.of(column)
    return f"the score for {uncapitalised(names.label(target))}" + (f" of “{model}”" if model else "")


def finding(
    cell: Row, shape: str | None, names: Names, adjusted: Sequence[str] = (), sees_only_images: bool = False
) -> str:
    """`cell` is a row of the verdicts, and `shape` its entry in `shapes.shapes`."""
    score, feature = score_name(cell["prediction"], names), names.within(cell["feature"])
    measured = joined([names.within(name) for name in adjusted])
    if cell["verdict"] == NOT_TESTABLE:
        return f"Whether {score} depends on {feature} cannot be tested. {cell['note']}"
    if cell["verdict"] == NO_EVIDENCE:
        text = f"There is no evidence that {score} depends on {feature}"
        text += f", after adjusting for measured {measured}." if adjusted else "."
        if cell["detectable"] < 1:
            text += (
                f" A correlation of {cell['detectable']:.2f} or more would probably have shown; a weaker one may not."
            )
        elif cell["detectable"] == 1:
            text += " But there are too few rows to tell: even a perfect correlation might not have shown."
        return text
    text = f"Among {names.samples} with the same true label, {score} {shape}. {strength_in_words(cell)}"
    if adjusted:
        text += f" This remains after adjusting for measured {measured}."
    if caveat := names.wording(cell["feature"]).caveat:
        text += f" {caveat}"
    if sees_only_images and names.wording(cell["feature"]).of_patient:
        text += f" The model is never told the {feature}: it tracks it through something in the image."
    return text


def as_driver(row: Row, names: Names) -> str:
    """`row` is a row of the drivers."""
    listed = {
        part: joined([names.within(name) for name in row[part]]) for part in ("explained_by", "tied_with", "acts_with")
    }
    if row["driver"]:
        text = "It is a driver: no other tested feature accounts for its link."
        if row["share_high"] > 0:
            text += (
                f" It explains {percent_interval(row['share'], row['share_low'], row['share_high'])} of the score's "
                "variation within labels"
            )
            text += (
                f", and adds {percent(row['adds'])} beyond all the other drivers."
                if row["adds"] < row["share"] - 0.005
                else "."
            )
        if by_blanks(row):
            text += " Most of that is owed to whether it has a value at all."
        text += f" It acts together with {listed['acts_with']}." if listed["acts_with"] else ""
        text += f" The data cannot choose between it and {listed['tied_with']}." if listed["tied_with"] else ""
    elif listed["tied_with"]:
        text = f"The data cannot choose between it and {listed['tied_with']}: one of the two is a driver."
    elif listed["explained_by"]:
        text = (
            f"It goes with {listed['explained_by']}; nothing clear remains beside the drivers. The gap between its "
            "groups is real all the same."
        )
    else:
        text = ""
    return f"{text} {row['note']}".strip()


def by_blanks(row: Row) -> bool:
    return bool(row["blank_share"] > row["share"] / 2)


def driver_title(row: Row, names: Names) -> str:
    """For the middle of a sentence."""
    title = names.within(row["feature"])
    return f"whether {title} is recorded" if by_blanks(row) else title


def percent(share: float) -> str:
    """Never 0% or 100% for what is neither."""
    if pd.isna(share):
        return ""
    decimals = 0
    while decimals < 3 and 0 < share < 1 and round(100 * share, decimals) in (0, 100):
        decimals += 1
    return f"{share:.{decimals}%}"


def percent_interval(share: float, low: float, high: float) -> str:
    if pd.isna(share):
        return ""
    texts = [percent(value) for value in (share, low, high)]
    if len(set(texts)) < 3 and low < share < high:
        texts = [f"{value:.1%}" for value in (share, low, high)]
    return "{} ({} to {})".format(*texts)


def with_interval(value: float, low: float, high: float, form: str = "+.2f") -> str:
    return "" if pd.isna(value) else f"{value:{form}} ({low:{form}} to {high:{form}})"


def impact_in_words(impact: pd.DataFrame, title: str) -> pd.DataFrame:
    shown = {title: impact["level"]}
    for rate, hits, total, heading in (
        ("sensitivity", "true_positives", "positives", "Cases found"),
        ("specificity", "true_negatives", "negatives", "Others cleared"),
    ):
        shown[heading] = [f"{hit:,} of {count:,}" for hit, count in zip(impact[hits], impact[total], strict=True)]
        rates = impact[[rate, f"{rate}_low", f"{rate}_high"]].to_numpy()
        shown[f"{rate.capitalize()} (95% interval)"] = [percent_interval(*row) for row in rates]
    return pd.DataFrame(shown)


def gap_in_words(gap: Row, condition: str, model: str = "It") -> str:
    """`gap` is a row of `harm.gaps`, and `condition` what the decision looks for."""
    if pd.isna(gap["gap"]):
        return ""
    low, high = percent(gap["lowest_rate"]), percent(gap["highest_rate"])
    least = f"{100 * gap['gap_low']:.0f} to" if gap["gap_low"] >= 0.005 else "up to"
    if not gap["gap_high"] < NO_BOUND:
        points = f"a gap of at least {in_points(gap['gap_low'])}"
    else:
        points = f"a gap of {least} {in_points(gap['gap_high'])}"
    if gap["measure"] == "sensitivity":
        return f"{model} finds {low} of {condition} cases {gap['lowest']}, and {high} {gap['highest']} ({points})."
    alarms = percent(1 - gap["lowest_rate"]), percent(1 - gap["highest_rate"])
    return (
        f"{model} wrongly flags {alarms[0]} of the other cases {gap['lowest']}, and {alarms[1]} {gap['highest']} "
        f"({points})."
    )


def in_points(share: float) -> str:
    return counted(max(1, round(100 * share)), "point")


def thin_in_words(gap: Row, condition: str) -> str:
    if not (thin := gap["too_few"]):
        return ""
    cases = f"{condition} cases" if gap["measure"] == "sensitivity" else "other cases"
    if gap["gap_low"] > 0 and (count := dict(thin).get(gap["lowest"])):  # they were enough to show this gap
        return f"There are only {count:,} {cases} {gap['lowest']}."
    named = [f"{where} ({count or 'none'})" for where, count in thin[: 2 if len(thin) == 2 else 1]]
    more = [f"in {len(thin) - 1} more groups"] if len(thin) > 2 else []
    return f"Too few {cases} to tell {joined([*named, *more])}."


def no_clear_gap(gaps: Sequence[Row]) -> str:
    """`gaps` are one feature's rows of `harm.gaps`, none of which is clear."""
    largest = {
        gap["measure"]: float(np.max([other["gap_high"] for other in gaps if other["measure"] == gap["measure"]]))
        for gap in gaps
    }
    possible = joined([f"{in_points(size)} in {measure}" for measure, size in largest.items() if size < NO_BOUND])
    if not possible:
        return "These rows cannot tell whether there is a gap."
    if unknown := [measure for measure, size in largest.items() if not size < NO_BOUND]:
        return f"These rows cannot tell whether there is a gap in {unknown[0]}. There may be one of up to {possible}."
    return f"No clear gap, but there may be one of up to {possible}."


def group_noun(question: Question) -> str:
    noun = re.search("patient|lesion|subject|person", str(question.group).lower())
    return noun[0] if noun else "group"


def basis(question: Question, rows: Bools, names: Names, filters: Sequence[str] = ()) -> str:
    """The rows that a result rests on, and what is held fixed in them."""
    text = f"From {rows.sum():,} {names.samples}"
    if question.groups is not None and question.group:
        text += f" of {counted(len(np.unique(question.groups[rows])), group_noun(question))}"
    else:
        text += ", taken as independent"
    text += f", only where {joined(list(filters))}." if filters else "."
    if question.adjusted:
        held = joined([names.within(column.name) for column in question.adjusted])
        text += f" Adjusted for {held}: the verdicts, the drivers and the gate leave out whatever goes with that."
    return text
