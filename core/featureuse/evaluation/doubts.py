"""A model's meaning in words, and what speaks against it."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from featureuse._base.arrays import Floats
from featureuse._base.errors import counted, listing
from featureuse.data.findings import shared_finding
from featureuse.data.names import Names
from featureuse.data.scores import LabelIndex, Score, spaced
from featureuse.evaluation.meaning import NEAR_CHANCE_AUC, ModelScores
from featureuse.evaluation.scales import SCALES, Scale, strays

CHECK = (
    "Check the class names and their order and, for a network, its input size and normalisation, before you trust "
    "any verdict."
)
SET_IT = "Set the scale under Data and models, or with `scale`."
MOST_NAMED = 4


def statement(scores: ModelScores, names: Names) -> str:
    """How the scores are read. A score that is named exactly like its label goes without saying."""
    scale = "logits of a softmax" if scores.is_softmax else SCALES[scores.scale].plural
    parts = [f"Its scores are read as {scale}."]
    renamed = {
        target: [names.label(label) for label in shared_finding(labels)]
        for column, labels in scores.stands_for.items()
        if labels and [spaced(target := Score.of(column).target)] != list(map(spaced, shared_finding(labels)))
    }
    parts += [f"'{target}' stands for {listing(labels, MOST_NAMED)}." for target, labels in renamed.items()][
        :MOST_NAMED
    ]
    if len(scores.unscored) > (not scores.findings and len(scores.stands_for) == 1) and len(scores.aucs):
        parts.append(f"No score stands for {listing(map(names.label, scores.unscored), MOST_NAMED)}.")
    return " ".join(parts)


def chance(value: float) -> str | None:
    """For the end of a sentence on a score with this AUC. None where it is better than that, or unknown."""
    if not value < NEAR_CHANCE_AUC:
        return None
    return f"{'near chance' if value > 1 - NEAR_CHANCE_AUC else 'worse than chance'} (AUC {value:.2f})"


def about_values(scores: ModelScores) -> Iterator[str]:
    """The gravest first."""
    aucs = scores.aucs if len(scores.aucs) else pd.Series([fit for _, fit in scores.likely.values()], dtype=float)
    if level := chance(aucs.mean()):
        reverse = " They may stand for other labels." if aucs.mean() <= 1 - NEAR_CHANCE_AUC else ""
        yield f"Its scores are {level}.{reverse} {CHECK}"
    elif len(against := scores.aucs[scores.aucs <= 1 - NEAR_CHANCE_AUC]):
        named = listing(map(_target, against.index), MOST_NAMED)
        yield f"The score for {named} is {chance(against.iloc[0])}. {CHECK}"
    values, plural = scores.values.to_numpy(float), SCALES[scores.scale].plural
    if (outside := strays(values, scores.scale)).any():
        yield (
            f"Its scores are read as {plural}, but {counted(outside.any(axis=1).sum(), 'row lies', 'rows lie')} far "
            f"outside that scale, as with {values[outside][0]:g}. No rate counts them. If that means 'failed', empty "
            f"those cells. Is the scale another? {SET_IT}"
        )
    if contradiction := _against_scale(values[~np.isnan(values)], scores.scale):
        yield f"Its scores are read as {plural}, but {contradiction}. Rates may then be far off. {SET_IT}"
    if scores.other_scale:
        yield f"Its scores are read as {plural}, and may be {SCALES[scores.other_scale].plural}. {SET_IT}"
    if _is_confidence(scores):
        yield (
            f"'{_target(scores.values.columns[0])}' is never under {np.nanmin(values):.2f}. If it is the confidence in "
            "the predicted class, it is no score of one class: give the probability of one class instead."
        )


def _against_scale(known: Floats, scale: Scale) -> str | None:
    """Only one that was set can be so far off."""
    if scale == "decision" and (distinct := len(np.unique(known))) > 2:
        return f"they take {distinct:,} values"
    if scale in ("percentage", "logit") and len(known) and known.min() >= 0 and known.max() <= 1:
        return "they all lie between 0 and 1, as probabilities do"
    return None


def _is_confidence(scores: ModelScores) -> bool:
    """The top class of k has a probability of at least 1 / k."""
    columns, classes = scores.values.columns, max(len(scores.labels.names), 2)
    if len(columns) > 1 or scores.scale not in ("probability", "percentage") or not scores.labels.discrete:
        return False
    named = LabelIndex(scores.labels.names).named(str(columns[0]))
    return not named and scores.each.min(axis=None) >= SCALES[scores.scale].high / classes


def about_partners(scores: ModelScores) -> Iterator[str]:
    if not scores.labels.discrete or not (alone := [name for name, labels in scores.stands_for.items() if not labels]):
        return
    if _is_confidence(scores):  # no label would be right
        return
    text = f"No label is named like {listing(map(_target, alone), MOST_NAMED)}, so no rate counts "
    text += "that score." if len(alone) == 1 else "those scores."
    if scores.unscored:
        text += f" No score stands for {listing(scores.unscored, MOST_NAMED)}."
    label, fit = scores.likely.get(alone[0], ("", 0))
    if fit >= NEAR_CHANCE_AUC:
        text += f" '{_target(alone[0])}' fits '{label}' best (AUC {fit:.2f})."
    yield f"{text} Say what it stands for under Data and models, or with `stands_for`."


def by_model(doubts: Mapping[str, Iterable[str]]) -> list[str]:
    """What several models share is said once."""
    shared: dict[str, list[str]] = {}
    for name, messages in doubts.items():
        for message in messages:
            shared.setdefault(message, []).append(name)
    return [f"Model{'s' if len(names) > 1 else ''} {listing(names)}: {message}" for message, names in shared.items()]


def _target(column: object) -> str:
    return Score.of(column).target
