"""How well scores match the labels, which shows at once whether a model was set up correctly."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featureuse._base.arrays import Floats, Ints
from featureuse.data.scores import Score, matching_label
from featureuse.evaluation.decision import Rule
from featureuse.evaluation.doubts import CHECK
from featureuse.evaluation.meaning import NEAR_CHANCE_AUC, ModelScores
from featureuse.evaluation.rates import aucs_by_class
from featureuse.evaluation.scales import SCALES

CLEAR_AUC = 0.65  # a convention: the best of many orders is above 0.5 by chance alone
MIN_GROUP_ROWS = 5  # for a combination of label and level to count
OTHER = "(another label)"
AT_DECISION = ["Sensitivity", "Specificity", "Threshold"]


@dataclass(frozen=True)
class Performance:
    n: int
    accuracy: float
    balanced_accuracy: float
    aucs: pd.Series  # by class, each against the rest
    confusion: pd.DataFrame  # true labels by predicted ones
    warnings: list[str]
    better_order: list[str] | None = None  # class names that fit the labels far better

    @property
    def auc(self) -> float:
        return float(self.aucs.mean())

    @property
    def table(self) -> pd.DataFrame:
        whole = {"Samples": self.n, "Accuracy": self.accuracy, "Balanced accuracy": self.balanced_accuracy}
        return pd.DataFrame({"Score": self.aucs.index, "AUC": self.aucs.to_numpy(), **whole})


@dataclass(frozen=True)
class ScoreByScore:
    """Where a sample has no single class: several findings, or a continuous target."""

    table: pd.DataFrame
    warnings: list[str]


Measured = Performance | ScoreByScore | str  # the last is the reason why there is none


def performance_of(scores: ModelScores, rule: Rule | None = None) -> Measured:
    """Accuracy is that of a row's highest score. A model with a single score has none, and goes by the `rule`."""
    if scores.labels.continuous:
        return _regression(scores)
    if not scores.each.notna().all(axis=1).any():
        return "No row has both a label and a score. Check the ids, and which rows the model was trained on."
    if not any(scores.stands_for.values()):
        return "Accuracy cannot be shown, because no score stands for a label."
    covered, names = [label for labels in scores.stands_for.values() for label in labels], scores.labels.names
    if len(set(covered)) == len(covered) and not any(" + " in name or name == "-1" for name in names):
        return _by_class(scores, rule)
    rows = [
        (_target(column), (scores.labels.are(scores.stands_for[column]) & scores.each[column].notna()).sum(), auc)
        for column, auc in scores.aucs.items()
    ]
    return ScoreByScore(pd.DataFrame(rows, columns=["Score", "Positives", "AUC"]), [])


def with_decisions(table: pd.DataFrame, rules: Iterable[Rule]) -> pd.DataFrame:
    """The row of a score that decides alone gets its rates. Other scores have no threshold, and so no rates."""
    rates = {
        _target(rule.columns[0]): (*map(rule.calls().rate, ("sensitivity", "specificity")), rule.threshold)
        for rule in rules
        if len(rule.columns) == 1 and not rule.reverses
    }
    return table.join(pd.DataFrame(list(rates.values()), pd.Index(rates, dtype="str"), AT_DECISION, float), on="Score")


def before_and_after(old: Measured, new: Measured) -> str:
    if not (isinstance(old, Performance) and isinstance(new, Performance)):
        return ""
    return (
        f"Accuracy went from {old.accuracy:.1%} to {new.accuracy:.1%}, and balanced accuracy from "
        f"{old.balanced_accuracy:.1%} to {new.balanced_accuracy:.1%}."
    )


def _target(column: object) -> str:
    return Score.of(column).target


def _regression(scores: ModelScores) -> ScoreByScore:
    targets = {column.name: column.values for column in scores.labels.continuous}
    rows = []
    for name, values in scores.values.rename(columns=_target).items():
        target = matching_label(str(name), targets) or next(iter(targets))
        both = pd.DataFrame({"score": values.to_numpy(), "target": targets[target]}).dropna()
        error = (both["score"] - both["target"]).abs().mean()
        rows.append((name, target, len(both), both.corr("spearman").iloc[0, 1], error))
    table = pd.DataFrame(rows, columns=["Score", "Target", "Samples", "Rank correlation", "Mean absolute error"])
    follows = table["Rank correlation"].max() >= 2 * NEAR_CHANCE_AUC - 1
    return ScoreByScore(table, [] if follows else [f"Its scores hardly follow the target. {CHECK}"])


def _by_class(scores: ModelScores, rule: Rule | None) -> Performance:
    known = scores.each.notna().all(axis=1).to_numpy()
    values, meant = scores.each[known].to_numpy(), scores.stands_for
    classes = [labels[0] if len(labels) == 1 else _target(column) for column, labels in meant.items()]
    joined = {label: name for name, labels in zip(classes, meant.values(), strict=True) for label in labels}
    labels = scores.labels.text()[known]
    truth, predicted = (
        labels.map(joined).fillna(labels).to_numpy(object),
        np.array(classes, object)[values.argmax(axis=1)],
    )
    rest, full = [name for name in scores.labels.names if name not in joined], SCALES[scores.scale].high
    if rest and not (0 < full < np.inf and np.allclose(values.sum(axis=1), full, rtol=0.02)):
        # The scores do not cover every label: a sample that none of them claims belongs to the rest.
        if rule and len(classes) == 1:
            claimed = (rule.score()[known] >= rule.threshold) != rule.reverses
        else:
            claimed = values.max(axis=1) >= (-np.inf if scores.middle is None else scores.middle)
        predicted = np.where(claimed, predicted, rest[0] if len(rest) == 1 else OTHER)
    correct = pd.Series((predicted == truth) | ((predicted == OTHER) & np.isin(truth, rest)))
    order = list(dict.fromkeys([*sorted(set(truth) | set(rest)), *predicted]))
    confusion = pd.DataFrame({"true": truth, "predicted": predicted}).value_counts().unstack(fill_value=0)
    confusion = confusion.reindex(
        index=[name for name in order if name in confusion.index], columns=order, fill_value=0
    )
    better = _better_order(values, truth, classes, list(map(_target, meant)))
    warnings = (
        [f"The class order looks wrong: the scores fit the labels far better as {', '.join(better)}."] if better else []
    )
    balanced, aucs = float(correct.groupby(truth).mean().mean()), scores.aucs.rename(_target)
    return Performance(len(truth), float(correct.mean()), balanced, aucs, confusion, warnings, better)


def _better_order(values: Floats, truth: np.ndarray, classes: list[str], targets: list[str]) -> list[str] | None:
    """`classes` are the labels that the scores stand for now, and `targets` the scores' own names."""
    from scipy.optimize import linear_sum_assignment

    present = sorted(set(truth))
    candidates = present if len(present) == len(classes) else classes
    place = {name: index for index, name in enumerate(candidates)}
    codes = np.array([place.get(name, -1) for name in truth])
    aucs = np.nan_to_num([aucs_by_class(score, codes, len(candidates)) for score in values.T], nan=0.5)
    rows, columns = linear_sum_assignment(aucs, maximize=True)
    now = np.array([aucs[row, place[name]] if name in place else 0.5 for row, name in enumerate(classes)])
    moved = np.array([candidates[column] != name for column, name in zip(columns, classes, strict=True)])
    # An order that is worse than chance gives way to any that is better than chance.
    needed = 0.5 if now.mean() <= 1 - NEAR_CHANCE_AUC else CLEAR_AUC
    if moved.any() and (aucs[rows, columns] - now)[moved].mean() > 0.1 and aucs[rows, columns].mean() > needed:
        renamed = dict(zip(classes, targets, strict=True))
        return [renamed.get(candidates[column], candidates[column]) for column in columns]
    return None


def accuracies(predicted: Ints, classes: Ints, levels: Ints) -> dict[str, float]:
    """A group is one label at one level of the feature. Their mean gives a shortcut no credit."""
    right = pd.Series(predicted == classes)
    cells = right.groupby([classes, levels]).agg(["mean", "size"])
    counted = cells[(cells["size"] >= MIN_GROUP_ROWS) & (cells.index.get_level_values(1) >= 0)]["mean"]
    return {
        "Balanced accuracy": right.groupby(classes).mean().mean(),
        "Mean over groups": counted.groupby(level=0).mean().mean(),
        "Worst group": counted.min(),
    }
