"""Comparing models: how two differ in their use of each feature, and how far several agree."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import entr, stdtrit

from featureuse._base.errors import InputError, unknown
from featureuse._base.progress import silent
from featureuse.usage.answer import answer
from featureuse.usage.question import Question, Rules
from featureuse.usage.verdicts import NOT_TESTABLE, USED

BLOCKS = 20


def differences(question: Question, first: str, second: str, given: str | None = None) -> pd.DataFrame:
    """The second's strength minus the first's, on the rows that both have, and with the feature `given` held fixed.

    The 95% intervals are a jackknife over blocks of groups, with Bonferroni's correction over the features.
    """
    for name in (first, second):
        if name not in question.predictions:
            raise unknown("score", name, question.predictions)
    if given:
        question = replace(question, adjusted=(*question.adjusted, question.features[given]))
    shared = question.usable & ~np.isnan(question.predictions[first]) & ~np.isnan(question.predictions[second])
    if not shared.any():
        raise InputError(f"'{first}' and '{second}' have no row in common. Choose other scores.")
    groups = np.arange(len(shared)) if question.groups is None else question.groups
    blocks = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % BLOCKS
    rules = Rules.checked(["pc"], "combined", 0.01, "none", 0)

    def sizes(rows: np.ndarray) -> np.ndarray:
        pair = {name: np.where(rows, question.predictions[name], np.nan) for name in (first, second)}
        verdicts = answer(replace(question, predictions=pair), rules, silent).verdicts
        return verdicts["strength"].to_numpy(float).reshape(2, -1)

    whole = sizes(shared)
    # The interval is that of the difference of squares, which is smooth at 0 where a strength is not.
    without = np.array([np.diff(sizes(shared & (blocks != block)) ** 2, axis=0)[0] for block in range(BLOCKS)])
    quantile, weaker = stdtrit(BLOCKS - 1, 1 - 0.025 / len(question.features)), whole.min(axis=0)
    squares = (
        whole[1] ** 2 - whole[0] ** 2 + np.outer([0, -1, 1], quantile * np.sqrt((BLOCKS - 1) * without.var(axis=0)))
    )
    gap, low, high = np.sign(squares) * (np.sqrt(weaker**2 + np.abs(squares)).clip(max=1) - weaker)
    columns = {"first": whole[0], "second": whole[1], "difference": gap, "low": low, "high": high}
    return pd.DataFrame({"feature": list(question.features), **columns}).dropna(subset="difference", ignore_index=True)


def agreement(verdicts: pd.DataFrame, tags: dict[str, dict[str, str]]) -> pd.DataFrame:
    """1 − H of "used or not" among the models that share a tag's value, averaged over values and features.

    A model uses a feature if any of its scores does. A value that only one model has cannot disagree, and is left out.
    """
    tested = verdicts[verdicts["verdict"] != NOT_TESTABLE]
    uses = (tested["verdict"] == USED).groupby([tested["model"], tested["feature"]]).any().rename("used").reset_index()
    rows = []
    for tag in dict.fromkeys(name for own in tags.values() for name in own):
        values = uses["model"].map({model: own.get(tag) for model, own in tags.items()})
        shares = uses.groupby([values, "feature"])["used"].agg(["mean", "size"]).query("size > 1")["mean"].astype(float)
        scores = 1 - (entr(shares) + entr(1 - shares)) / np.log(2)
        rows.append((tag, scores.mean(), scores.sem(), len(scores)))
    return pd.DataFrame(rows, columns=["Tag", "Agreement", "Standard error", "Comparisons"])


def classes_using(verdicts: pd.DataFrame) -> pd.DataFrame:
    """For each model and feature, its classes that use it, of those that could be tested."""
    counts = pd.DataFrame({"used": verdicts["verdict"] == USED, "tested": verdicts["verdict"] != NOT_TESTABLE})
    return counts.groupby([verdicts["model"], verdicts["title"]], sort=False).sum().reset_index()
