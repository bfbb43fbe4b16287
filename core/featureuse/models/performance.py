"""How well scores match the labels, which shows at once whether a model was set up correctly."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featureuse._base.errors import listing
from featureuse.data.findings import labels_covered
from featureuse.data.labels import Labels
from featureuse.data.proposals import labels_meant, matching_label, propose_threshold

NEAR_CHANCE_AUC = 0.6
CLEAR_AUC = 0.65  # a convention: the best of many orders is above 0.5 by chance alone
CHECK = (
    "Check the class names and their order and, for a network, its input size and normalisation, before you trust "
    "any verdict."
)
OTHER = "(another label)"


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


@dataclass(frozen=True)
class ScoreByScore:
    """Where a sample has no single class: several findings, or a continuous target."""

    table: pd.DataFrame
    warnings: list[str]


Assessment = Performance | ScoreByScore | str  # the last is the reason why there is none


def performance_table(assessments: Mapping[str, Assessment]) -> pd.DataFrame:
    """A row per model and class."""
    parts = []
    for name, found in assessments.items():
        if isinstance(found, Performance):
            whole = {"Samples": found.n, "Accuracy": found.accuracy, "Balanced accuracy": found.balanced_accuracy}
            aucs = {"Score": found.aucs.index, "AUC": found.aucs.to_numpy()}
            parts.append(pd.DataFrame({"Model": name, **aucs, **whole}))
        elif isinstance(found, ScoreByScore):
            parts.append(pd.concat([pd.Series(name, found.table.index, name="Model"), found.table], axis=1))
    return pd.concat(parts or [pd.DataFrame()], ignore_index=True)


def before_and_after(
    before: pd.DataFrame, after: pd.DataFrame, labels: Labels, stands_for: Mapping[str, list[str]]
) -> str:
    """The accuracy of two versions' scores, on the rows that the second has."""
    old, new = (
        assess(scores.where(after.notna().all(axis=1), axis=0), labels, stands_for) for scores in (before, after)
    )
    if not (isinstance(old, Performance) and isinstance(new, Performance)):
        return ""
    return (
        f"Accuracy went from {old.accuracy:.1%} to {new.accuracy:.1%}, and balanced accuracy from "
        f"{old.balanced_accuracy:.1%} to {new.balanced_accuracy:.1%}."
    )


def assess(scores: pd.DataFrame, labels: Labels, stands_for: Mapping[str, list[str]]) -> Assessment:
    text = labels.text()
    if labels.continuous:
        return _regression(scores, labels)
    meant = [label for own in stands_for.values() for label in own]
    if (
        any(" + " in name for name in labels.names)
        or (
            "-1" in labels.names
            and not stands_for
            and all(labels_meant(name, labels.names) == ["1"] for name in scores)
        )
        or len(set(meant)) < len(meant)
        or set(meant) & set(scores) - set(stands_for)
    ):
        return _findings(scores, text, stands_for)
    return evaluate(scores, text.replace({label: name for name, own in stands_for.items() for label in own}))


def _regression(scores: pd.DataFrame, labels: Labels) -> ScoreByScore:
    targets = {column.name: pd.Series(column.values) for column in labels.continuous}
    rows = []
    for name, values in scores.items():
        target = matching_label(name, targets) or next(iter(targets))
        both = pd.DataFrame({"score": values, "target": targets[target]}).dropna()
        rows.append(
            (name, target, len(both), both.corr("spearman").iloc[0, 1], (both["score"] - both["target"]).abs().mean())
        )
    table = pd.DataFrame(rows, columns=["Score", "Target", "Samples", "Rank correlation", "Mean absolute error"])
    poor = not table["Rank correlation"].max() >= 2 * NEAR_CHANCE_AUC - 1
    return ScoreByScore(table, [f"The model's scores hardly follow the target. {CHECK}"] * poor)


def _findings(scores: pd.DataFrame, labels: pd.Series, stands_for: Mapping[str, list[str]]) -> ScoreByScore | str:
    known = scores.notna().all(axis=1) & labels.notna()
    scores, labels, rows = scores[known], labels[known], []
    names, threshold = list(labels.unique()), propose_threshold(scores.to_numpy())
    for name, values in scores.items():
        own = labels_covered(stands_for.get(name, ()), names) or labels_meant(name, names)
        if (positive := labels.isin(own)).nunique() == 2:
            called = values >= threshold
            auc = _aucs(values.to_frame(), positive.astype(str), ["True"]).item()
            rows.append((name, positive.sum(), auc, called[positive].mean(), 1 - called[~positive].mean()))
    if not rows:
        return f"Accuracy cannot be shown, because no class ({listing(scores.columns, 4)}) is named like a finding."
    table = pd.DataFrame(rows, columns=["Score", "Positives", "AUC", "Sensitivity", "Specificity"])
    return ScoreByScore(table.assign(Threshold=threshold), _near_chance(table["AUC"].mean()))


def _near_chance(auc: float) -> list[str]:
    level = "is near chance" if auc > 1 - NEAR_CHANCE_AUC else "is worse than chance"
    return [f"The model {level} (AUC {auc:.2f}). {CHECK}"] * bool(auc < NEAR_CHANCE_AUC)


def evaluate(scores: pd.DataFrame, labels: pd.Series) -> Performance | str:
    """`scores` has a column per class. Returns the reason where they cannot be compared with the labels."""
    known = scores.notna().all(axis=1) & labels.notna()
    if not known.any():
        return "No row has both a label and a score. Check the ids, and which rows the model was trained on."
    names = sorted(labels.dropna().unique())
    scores, labels = scores[known], labels[known]
    targets = {column: matching_label(column, names) for column in scores}
    if names == ["0", "1"] and list(targets.values()) == [None]:
        targets = dict.fromkeys(targets, "1")
    matched = {column: label for column, label in targets.items() if label}
    if not matched:
        return (
            f"Accuracy cannot be shown, because no class ({listing(scores.columns, 4)}) is named like a label "
            f"({listing(names, 4)}). Under Change, say which labels each score stands for."
        )
    values, warnings = scores.to_numpy(), []
    classes = np.array([label or column for column, label in targets.items()], object)
    predicted = classes[values.argmax(axis=1)]
    if rest := [name for name in names if name not in matched.values()]:
        # The scores do not cover every label: a sample that none of them claims belongs to the rest.
        threshold = propose_threshold(values)
        if not (threshold and np.allclose(values.sum(axis=1), 2 * threshold, rtol=0.02)):
            other = rest[0] if len(rest) == 1 else OTHER
            predicted = np.where(values.max(axis=1) >= threshold, predicted, other)
            if not values.min() < threshold <= values.max():
                warnings.append(
                    f"Every score lies on one side of {threshold:g}, so only the AUC says how good they are."
                )
    truth = labels.to_numpy(object)
    correct = pd.Series((predicted == truth) | ((predicted == OTHER) & np.isin(truth, rest)))
    order = list(dict.fromkeys([*names, *predicted]))
    confusion = pd.crosstab(truth, predicted, rownames=["true"], colnames=["predicted"])
    confusion = confusion.reindex(
        index=[name for name in order if name in confusion.index], columns=order, fill_value=0
    )

    aucs = _aucs(scores, labels, list(matched.values()))
    own = pd.Series([aucs[list(scores).index(column), index] for index, column in enumerate(matched)], list(matched))
    own = own.dropna()
    better = _better_order(list(matched), aucs[scores.columns.isin(matched)]) if len(matched) == len(targets) else None
    if better:
        warnings.append(f"The class order looks wrong: the scores fit the labels far better as {', '.join(better)}.")
    warnings += _near_chance(own.mean())
    balanced = float(correct.groupby(truth).mean().mean())
    return Performance(len(truth), float(correct.mean()), balanced, own, confusion, warnings, better)


def _aucs(scores: pd.DataFrame, labels: pd.Series, names: list[str]) -> np.ndarray:
    """(scores, names): each score's AUC for each label against the rest."""
    members = (labels.to_numpy(object)[:, None] == np.array(names, object)).astype(float)
    positives = members.sum(axis=0)
    pairs = positives * (len(labels) - positives)
    wins = scores.rank().to_numpy().T @ members - positives * (positives + 1) / 2
    return wins / np.where(pairs > 0, pairs, np.nan)


def _better_order(classes: list[str], aucs: np.ndarray) -> list[str] | None:
    from scipy.optimize import linear_sum_assignment

    aucs = np.nan_to_num(aucs, nan=0.5)
    rows, columns = linear_sum_assignment(aucs, maximize=True)
    moved = rows != columns
    # An order that is worse than chance gives way to any that is better than chance.
    needed = 0.5 if np.diag(aucs).mean() <= 1 - NEAR_CHANCE_AUC else CLEAR_AUC
    if (
        moved.any()
        and (aucs[rows, columns] - np.diag(aucs))[moved].mean() > 0.1
        and aucs[rows, columns].mean() > needed
    ):
        return [classes[column] for column in columns]
    return None
