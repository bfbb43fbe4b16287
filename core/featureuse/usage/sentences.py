"""A verdict and its figures in plain words."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from featureuse.data.scores import Score
from featureuse.usage.verdicts import NO_EVIDENCE, NOT_TESTABLE

WITHIN_LABELS = "Among samples with the same true label"
STRENGTHS = ((0.5, "very strong"), (0.3, "strong"), (0.1, "moderate"), (0.0, "slight"))


def strength_word(strength: float) -> str:
    return next(word for least, word in STRENGTHS if strength >= least)


def score_name(cell: Mapping[str, Any]) -> str:
    model, target = Score.of(cell["prediction"])
    return f"the “{target}” score" + (f" of model “{model}”" if model else "")


def finding(cell: Mapping[str, Any], *, title: str, levels: list[str], adjusted: list[str], indirect: bool) -> str:
    """`cell` is a row of the verdicts, and `levels` its feature's, in rising order.

    `indirect` marks metadata, which an image model never received.
    """
    score, feature = score_name(cell), f"“{title}”"
    if cell["verdict"] == NOT_TESTABLE:
        return f"Whether {score} depends on {feature} cannot be tested. {cell['note']}"
    measured = " and ".join(adjusted)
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
    size = f"a {strength_word(cell['strength'])} link"
    if cell["direction"] == "by level" and cell["highest"]:
        link = f"{score} is highest where {feature} is “{cell['highest']}” and lowest where it is “{cell['lowest']}”"
        size += f": their mean scores are {cell['gap']:.2g} apart"
    elif cell["direction"] in ("positive", "negative"):
        change = "higher" if cell["direction"] == "positive" else "lower"
        link = f"{score} is {change} where {feature} is higher"
        ends = [cell["lowest"], cell["highest"]][:: 1 if change == "higher" else -1]
        # The direction is that of ranks. A few extreme scores can turn the means the other way.
        if ends == [level for level in levels if level in ends]:
            start, end = (level if level.startswith(("above", "below")) else f"at {level}" for level in ends)
            size += f": on average {cell['gap']:.2g} {change} {end} than {start}"
    else:
        link = f"{score} changes with {feature}, though not in one steady direction or not alike in all labels"
    text = f"{WITHIN_LABELS}, {link} ({size})."
    if adjusted:
        text += f" This remains after adjusting for measured {measured}."
    if indirect:
        text += f" The model sees only the image, so it tracks {feature} through something there."
    return text


def with_interval(value: float, low: float, high: float, form: str = "+.2f") -> str:
    return "" if pd.isna(value) else f"{value:{form}} ({low:{form}} to {high:{form}})"


def impact_in_words(impact: pd.DataFrame, title: str) -> pd.DataFrame:
    shown = {title: impact["level"]}
    for rate, hits, total, heading in (
        ("sensitivity", "true_positives", "positives", "Positives found"),
        ("specificity", "true_negatives", "negatives", "Negatives cleared"),
    ):
        shown[heading] = [f"{hit:,} of {count:,}" for hit, count in zip(impact[hits], impact[total], strict=True)]
        rates = impact[[rate, f"{rate}_low", f"{rate}_high"]].to_numpy()
        shown[f"{rate.capitalize()} (95% interval)"] = [
            with_interval(value, low, high, ".0%") for value, low, high in rates
        ]
    return pd.DataFrame(shown)
