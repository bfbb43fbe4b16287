"""In what way a score follows a feature, in words: between which levels, in which labels, by how much."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from featureuse._base.arrays import Floats, Ints
from featureuse._base.errors import capitalised
from featureuse.data.kinds import Column
from featureuse.data.names import joined, uncapitalised
from featureuse.independence.bases import Ordered
from featureuse.independence.covariates import indicators
from featureuse.independence.design import Design
from featureuse.independence.subsets import FEWEST_IN_LABEL
from featureuse.independence.tails import ratio
from featureuse.usage.answer import Answer
from featureuse.usage.batch import with_rare_levels_pooled
from featureuse.usage.levels import level_effects, named_levels
from featureuse.usage.matrix import VALUES_AT_ONCE, blocks
from featureuse.usage.verdicts import USED

CLEAR = 2.6  # standard errors, from which a difference is named
MOST_LABELS_NAMED, FINE_BINS = 2, 7


def shapes(found: Answer) -> dict[tuple[str, str], str]:
    """For each used cell, what follows "the score", as in "is higher on lighter skin: 0.62, against 0.55 on darker"."""
    used = found.verdicts[found.verdicts["verdict"] == USED]
    cells = {(row.prediction, row.feature): row for row in used.itertuples()}
    whole = found.question
    question = replace(
        whole,
        predictions={name: whole.predictions[name] for name in used["prediction"].unique()},
        features={name: whole.features[name] for name in used["feature"].unique()},
    )
    scores, features, told = list(question.predictions), list(question.features), {}
    for chosen, score_indices, feature_indices in blocks(question):
        if not chosen.any() or (prepared := question.design(chosen)) is None:
            continue
        design, rows = prepared
        step = max(1, VALUES_AT_ONCE // design.n)
        for start in range(0, len(score_indices), step):
            names = [scores[index] for index in score_indices[start : start + step]]
            ranked = Ordered(design, np.stack([question.predictions[name][rows] for name in names]))
            for feature in (features[index] for index in feature_indices):
                tellers: dict[str, _Teller] = {}
                for index, name in enumerate(names):
                    if cell := cells.get((name, feature)):
                        if cell.kind not in tellers:
                            column = question.features[feature]
                            column = column.as_categories() if cell.kind != column.kind else column
                            tellers[cell.kind] = _Teller(found, design, rows, ranked, column)
                        told[name, feature] = next(tellers[cell.kind].tellings(index, cell.direction))
    return told


def two_figures(first: float, second: float) -> tuple[str, str]:
    """With as many digits as it takes to tell them apart."""
    size = max(abs(first), abs(second))
    decimals = max(0, 1 - int(np.floor(np.log10(size or 1))))
    while decimals < 8 and f"{first:.{decimals}f}" == f"{second:.{decimals}f}":
        decimals += 1
    return f"{first:,.{decimals}f}", f"{second:,.{decimals}f}"


class _Teller:
    def __init__(self, found: Answer, design: Design, rows: Ints, scores: Ordered, whole: Column) -> None:
        pooled = with_rare_levels_pooled(whole, rows)
        assert not isinstance(pooled, str)
        self.column, self.design, self.scores, self.names = pooled[0], design, scores, found.names
        wording, labels = found.names.wording(whole.name), found.question.labels
        self.labels = [
            uncapitalised(found.names.label(labels.names[code])) for code in labels.codes[rows[design.starts]]
        ]
        self.levels = named_levels(self.column, self.column.values, replace(wording, bands=None))
        self.fine = named_levels(self.column, self.column.values, replace(wording, bands=None, ends=None), FINE_BINS)
        self.ends = wording.ends or tuple(self.levels.phrases[end] for end in self.levels.ends)
        self.means = level_effects(design, self.levels.codes, scores.values)
        self.line = ratio(scores.line, scores.line.std(axis=1, keepdims=True))
        self.rows_a_group = design.n / design.group_count
        self._shifts: dict[tuple[int, bool], tuple[Floats, Floats]] = {}

    def _clearest_pair(
        self, index: int, *, fine: bool = False, spread: bool = False, meaningful: bool = True
    ) -> tuple[int, int, float]:
        """The higher and the lower level whose difference is the surest. A handful of rows cannot win that."""
        levels = self.fine if fine else self.levels
        if (fine, spread) not in self._shifts:
            responses = (
                self.design.centre(np.abs(self.line) / 0.6) if spread else self.line
            )  # 0.6: a half-normal's spread
            self._shifts[fine, spread] = level_effects(self.design, levels.codes, responses), np.bincount(levels.codes)
        means, counts = self._shifts[fine, spread]
        z = np.nan_to_num(
            (means[index][:, None] - means[index]) / np.sqrt((1 / counts[:, None] + 1 / counts) * self.rows_a_group)
        )
        z *= np.outer(levels.meaningful, levels.meaningful) if meaningful else 1
        high, low = np.unravel_index(z.argmax(), z.shape)
        return int(high), int(low), z.max()

    def _between(self, index: int, high: int, low: int, phrases: tuple[str, ...] = ()) -> str:
        upper, lower = self.means[index, [high, low]]
        where, elsewhere = phrases or (self.levels.phrases[high], self.levels.phrases[low])
        # A few extreme scores can turn the means against the ranks.
        if not upper > lower >= self.scores.values[index].min():
            return f"is higher {where} than {elsewhere}"
        first, second = two_figures(upper, lower)
        return f"is higher {where} ({first} on average) than {elsewhere} ({second})"

    def tellings(self, index: int, direction: str) -> Iterator[str]:
        """The most telling first."""
        last = len(self.levels.names) - 1
        if direction in ("positive", "negative"):
            step = -1 if direction == "positive" else 1
            high, low = self.levels.ends[::step]
            yield self._between(index, high, low, self.ends[::step])
        if self.column.kind not in ("category", "angle") or last == 1:
            yield from self._by_label(index)
        high, low, z = self._clearest_pair(index)
        if z > CLEAR:
            yield self._between(index, high, low)
        high, low, z = self._clearest_pair(index, meaningful=False)
        if z > CLEAR:
            yield f"{self._between(index, high, low)}, and hardly differs between the known values"
        high, low, z = self._clearest_pair(index, fine=True)
        spread_high, spread_low, spread_z = self._clearest_pair(index, spread=True)
        if spread_z > max(z, CLEAR):
            yield f"varies more {self.levels.phrases[spread_high]} than {self.levels.phrases[spread_low]}"
        if z > CLEAR:
            yield f"is higher {self.fine.phrases[high]} than {self.fine.phrases[low]}"
        yield from self._one_label(index)

    def _by_label(self, index: int) -> Iterator[str]:
        design, feature = self.design, Ordered(self.design, self.column.values[None]).uniform[0]
        score = self.scores.uniform[index]
        r = ratio(design.totals(feature * score), np.sqrt(design.totals(feature**2) * design.totals(score**2)))
        z = r * np.sqrt(design.dof / self.rows_a_group) * (design.sizes >= FEWEST_IN_LABEL)
        clear = np.abs(z) > -ndtri(0.025 / max((design.sizes >= FEWEST_IN_LABEL).sum(), 1))

        def where(labels: np.ndarray) -> str:
            strongest = [label for label in np.argsort(-np.abs(z)) if labels[label]][:MOST_LABELS_NAMED]
            return joined([f"{self.labels[label]} (correlation {r[label]:+.2f})" for label in strongest])

        rising, falling, high = clear & (z > 0), clear & (z < 0), self.ends[1]
        if rising.any() and falling.any():
            yield (
                f"goes both ways. {capitalised(high)}, it is higher in {where(rising)}, but lower in {where(falling)}"
            )
        if clear.any() and len(design.sizes) > 1 and np.abs(z).max() > self._clearest_pair(index)[2]:
            yield f"is {'higher' if rising.any() else 'lower'} {high}, but clearly so only in {where(clear)}"

    def _one_label(self, index: int) -> Iterator[str]:
        cells, codes = np.unique(self.design.labels * len(self.levels.names) + self.levels.codes, return_inverse=True)
        z = self.line[index] @ indicators(codes) / np.sqrt(np.bincount(codes))
        label, level = divmod(cells[np.abs(z).argmax()], len(self.levels.names))
        higher = "higher" if z[np.abs(z).argmax()] > 0 else "lower"
        yield f"differs most in {self.labels[label]}, where it is {higher} {self.levels.phrases[level]}"
