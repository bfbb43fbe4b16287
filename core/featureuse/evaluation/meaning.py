"""A model's scores with their meaning: the labels that each stands for, and their scale.

The meaning is proposed from names and values, checked against the labels, and can be set. docs/models.md has the rules.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from featureuse._base.arrays import Bools, Floats
from featureuse._base.errors import unknown
from featureuse.data.findings import labels_covered
from featureuse.data.labels import Labels
from featureuse.data.scores import LabelIndex, Score, spaced
from featureuse.evaluation import scales
from featureuse.evaluation.rates import auc, aucs_by_class
from featureuse.evaluation.scales import SCALES, Scale

NEAR_CHANCE_AUC = 0.6  # a convention
MOST_TRIED = 2000  # pairs of a score and a label, in the search for a score's partner. It bounds the time


def partners(columns: Sequence[str], labels: Sequence[str], given: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """For each of one model's scores, the labels that the user gave it, or that its name tells."""
    index = LabelIndex(labels)
    found = {
        column: labels_covered(given[column], labels) if column in given else index.meant(column) for column in columns
    }
    if len(columns) == 1 and not (found[columns[0]] or given) and says_yes_or_no(labels):
        return {columns[0]: ["1"]}
    return found


def says_yes_or_no(labels: Collection[str]) -> bool:
    return {"1"} < set(labels) <= {"-1", "0", "1"}


@dataclass(frozen=True, eq=False)
class ModelScores:
    values: pd.DataFrame  # a column per score, and NaN where a row has none
    labels: Labels
    stands_for: Mapping[str, list[str]]  # by column. Empty where it has no partner
    scale: Scale
    other_scale: Scale | None = None  # one that fits too
    findings: bool = False  # whether each score is a decision of its own

    @classmethod
    def read(
        cls,
        values: pd.DataFrame,
        labels: Labels,
        stands_for: Mapping[str, Sequence[str]] | None = None,
        scale: Scale | None = None,
        findings: bool = False,
    ) -> "ModelScores":
        """What is not given is proposed."""
        if scale is not None and scale not in SCALES:
            raise unknown("scale", scale, SCALES)
        names = labels.names if labels.discrete else ()
        found = partners(list(values), names, stands_for or {})
        if says_yes_or_no(names) and not any(found.values()):  # the names do not tell, so the labels do
            fits = values.apply(lambda column: auc(column.to_numpy(), labels.are(["1"]))).fillna(0.5)
            found[str(fits.idxmax())] = ["1"]
            if len(fits) == 2 and fits.min() < 0.5:
                found[str(fits.idxmin())] = [name for name in names if name != "1"]
        findings = findings or any(" + " in name for name in names)
        scores = cls(values, labels, found, scale or "logit", findings=findings)
        if scale:
            return scores
        proposed, *others = scales.fitting_scales(values.to_numpy(float), scores.competing)
        return replace(scores, scale=proposed, other_scale=next(iter(others), None))

    def on(self, rows: Bools) -> "ModelScores":
        """With the same meaning, and without the scores of other rows."""
        return replace(self, values=self.values.where(pd.Series(rows, self.values.index), axis=0))

    @cached_property
    def competing(self) -> bool:
        """Whether its scores share out the labels among them, as those of a softmax do."""
        covered = [label for labels in self.stands_for.values() for label in labels]
        return not self.findings and len(self.stands_for) > 1 and sorted(covered) == sorted(self.labels.names)

    @cached_property
    def middle(self) -> float | None:
        if self.scale == "decision":
            return float(self.values.min(axis=None) + self.values.max(axis=None)) / 2
        return SCALES[self.scale].middle

    @property
    def is_softmax(self) -> bool:
        return self.scale == "logit" and self.competing

    def score_for(self, columns: Sequence[str], values: pd.DataFrame | None = None) -> Floats:
        """That any of these holds, on the model's scale: in its own rows, or in other `values` of the same model."""
        values = self.values if values is None else values
        if self.is_softmax and len(columns) < values.shape[1]:
            parts = values[list(columns)], values.drop(columns=list(columns))
            return np.subtract(*(logsumexp(part.to_numpy(float), axis=1) for part in parts))
        chosen = values[list(columns)].to_numpy(float)
        chosen = np.where(scales.strays(chosen, self.scale), np.nan, chosen)
        return chosen.max(axis=1) if self.findings else scales.either(chosen, self.scale)

    @cached_property
    def each(self) -> pd.DataFrame:
        """Every score on its own, so that higher means more likely. Rows without a label have none."""
        values = self.values.to_numpy(float)
        values = scales.log_odds(values) if self.is_softmax else values
        left_out = scales.strays(values, self.scale) | (self.labels.codes < 0)[:, None]
        return pd.DataFrame(np.where(left_out, np.nan, values), columns=self.values.columns)

    @cached_property
    def aucs(self) -> pd.Series:
        """Of each score that has a partner, against its labels."""
        partnered = {column: labels for column, labels in self.stands_for.items() if labels}
        found = {
            column: auc(self.each[column].to_numpy(), self.labels.are(labels)) for column, labels in partnered.items()
        }
        return pd.Series(found, dtype=float).dropna()

    @cached_property
    def likely(self) -> dict[str, tuple[str, float]]:
        """For a score without a partner: the class or finding that it fits best, and its AUC for that."""
        alone, findings = [column for column, labels in self.stands_for.items() if not labels], self.labels.findings
        if not (self.labels.discrete and alone and findings) or len(alone) * len(findings) > MOST_TRIED:
            return {}
        codes, classes, joined = self.labels.codes, len(self.labels.names), self.labels.of_each_finding
        fits = {column: aucs_by_class(self.each[column].to_numpy(), codes, classes, joined) for column in alone}
        return {
            column: (str(findings[np.nanargmax(fit)]), float(np.nanmax(fit)))
            for column, fit in fits.items()
            if not np.isnan(fit).all()
        }

    @cached_property
    def unscored(self) -> list[str]:
        """The classes or findings that no score stands for."""
        covered = {label for labels in self.stands_for.values() for label in labels}
        lacking = {part for name in self.labels.names if name not in covered for part in name.split(" + ")}
        return [name for name in self.labels.conditions if name in lacking]

    def cases_of(self, column: str) -> list[str]:
        """The labels that it stands for or, failing that, fits best."""
        if self.stands_for[column] or column not in self.likely:
            return self.stands_for[column]
        return labels_covered([self.likely[column][0]], self.labels.names)


def models_among(columns: Sequence[str], labels: Labels) -> list[list[str]]:
    """Columns by their model: `net:mel` with `net:nv`, and `p_mel` with `p_nv`. Any other is a model of its own."""
    index, models = LabelIndex(labels.names if labels.discrete else ()), dict[object, list[str]]()
    for column in columns:
        label, model = index.named(str(column)), Score.of(column).model
        rest = spaced(str(column)).removesuffix(spaced(label)) if label else column
        models.setdefault((bool(model), model or rest, bool(model or label)), []).append(column)
    return list(models.values())
