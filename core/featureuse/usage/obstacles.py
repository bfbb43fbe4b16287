"""Why a cell cannot be tested, and what weakens one that can."""

import numpy as np

from featureuse._base.arrays import Floats
from featureuse._base.errors import counted
from featureuse.independence.bases import FeatureBasis, Scores
from featureuse.independence.design import Design

FEWEST_FREE_ROWS = 10
FEWEST_GROUPS = 20
BARELY = 0.05


def of_design(design: Design | None, rows: int, group: str | None) -> str:
    if rows == 0:
        return "No row has a label, a score and this feature together. Look for empty columns and unmatched ids."
    if design is None or design.dof.sum() < FEWEST_FREE_ROWS:
        return f"Too few rows can be compared within a label ({rows:,} in all). Add rows, or check the label column."
    if design.groups is not None and design.group_count < FEWEST_GROUPS:
        return (
            f"Too few groups: '{group}' has {design.group_count}, and {FEWEST_GROUPS} are needed. "
            "Choose a finer group, and adjust for this column instead."
        )
    return ""


def of_column(what: str, design: Design, values: Floats, varies: bool | np.bool_) -> str:
    if varies:
        return ""
    if np.ptp(values) == 0:
        return f"The {what} is constant in these rows. Use data in which it varies."
    if design.covariates and any(np.ptp(values[span]) > 0 for span in design.spans):
        return f"The label and the columns adjusted for determine the {what}. Adjust for less."
    return f"The label determines the {what}: it never varies within a label. Use data in which it does."


ONLY_TICKS = "The feature is constant wherever it is filled in. If an empty cell means no, write 0 in it."
NO_OVERLAP = "The feature and the score never vary in the same label. Use data in which they do."


def design_caution(design: Design) -> str:
    if design.lacks_pairs < 0.2:
        return ""
    return (
        "Some of the columns adjusted for act together, and there are too few rows to allow for all of that. It can "
        "cause false alarms. Adjust for fewer."
    )


def feature_caution(feature: FeatureBasis) -> str:
    design, values = feature.design, feature.variable.values
    unusual = 0
    for label, span in enumerate(design.spans):
        size = span.stop - span.start
        few_values = not feature.ordered or feature.ordered.ranks.distinct[0, label] <= FEWEST_FREE_ROWS
        unusual += size - (np.unique(values[span], return_counts=True)[1].max() if few_values else 1)
    if feature.ordered:
        within, overall = np.square(design.centre(values.copy())).sum(), values.var() * design.n
    else:
        within = feature.basis.power_sums[0][:, feature.linear].sum()
        if feature.variable.scale == "angle":
            overall = (np.cos(values).var() + np.sin(values).var()) * design.n
        else:
            overall = design.n - np.square(np.unique(values, return_counts=True)[1]).sum() / design.n
    if unusual < FEWEST_FREE_ROWS or within < BARELY * overall:
        return "The feature barely varies within labels, so a model could follow it unseen."
    return ""


def score_cautions(scores: Scores) -> list[str]:
    design = scores.design
    tied = (scores.ranks.distinct < design.sizes / 2) & (design.sizes >= FEWEST_FREE_ROWS)
    cautions = []
    for values, labels in zip(scores.values, tied, strict=True):
        commonest = [
            np.unique(values[design.spans[label]], return_counts=True)[1].max() for label in labels.nonzero()[0]
        ]
        count = int((commonest > design.sizes[labels] / 2).sum())
        cautions.append(
            f"Most scores are tied in {counted(count, 'label')}, which hides effects there. Use unrounded scores or "
            "logits."
            if count
            else ""
        )
    return cautions
