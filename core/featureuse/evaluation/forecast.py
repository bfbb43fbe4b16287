"""A decision's rates at a site without labels. docs/method.md, "Forecast".

It assumes that scores behave alike at both sites, given the label and the features. A cell is one combination of the
features' levels. In each, the new scores are then a mixture of the known cases' and the known others'.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import chdtrc, expit, logit, ndtri, softmax

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse.evaluation.decision import Calls
from featureuse.evaluation.rates import ALPHA, Rates

FEWEST = 5  # patients among a level's cases, and among its others, from which their scores count as known
FEWEST_LATER = 15  # the same for a further feature: smaller cells cannot show a changed link. Chosen as the priors are
MATTERS, MOST_FEATURES = 0.01, 3  # the share of the score within labels from which a feature divides the cells
CUTS = (0.04, 0.15, 0.3, 0.5, 0.7, 0.85, 0.96)  # of a cell's scores, into bins. A shifted score shows in the tails
# Priors for the log-odds of a case: the deviation of a shift in all cells, and of each cell's own where links stay and
# where they change. Chosen on benchmarks/forecast.py, seed 0.
COMMON_SHIFT, OWN_SHIFTS = 1.0, (0.1, 2.5)
LEAST_MISFIT = 0.03  # the share of the new rows that must be out of place, since a large sample shows any misfit
PRIOR_ROWS, DRAWS = 0.5, 2000
LOG_ODDS, SHIFTS = np.linspace(-8, 8, 201), np.linspace(-3, 3, 41)
MEASURES = ("sensitivity", "specificity", "ppv", "npv", "prevalence")


@dataclass(frozen=True, eq=False)
class Site:
    """The rows of one site that have a score. A feature's levels have the same codes at both."""

    scores: Floats
    groups: Ints
    levels: Mapping[str, Ints]

    def __getitem__(self, rows: Bools) -> "Site":
        return Site(self.scores[rows], self.groups[rows], {name: codes[rows] for name, codes in self.levels.items()})


def explained(ranks: Floats, is_case: Bools, codes: Ints) -> float:
    """The adjusted share of the variance that lies between levels, as the mean of the cases' and the others'."""
    shares = []
    for side in (is_case, ~is_case):
        values, counts = ranks[side], np.bincount(codes[side])
        left = values - (np.bincount(codes[side], values) / counts.clip(min=1))[codes[side]]
        dof = len(values) - np.count_nonzero(counts)
        shares.append(1 - left @ left / dof / values.var(ddof=1) if dof > 0 and np.ptp(values) else 0)
    return float(np.mean(shares))


def normal_scores(scores: Floats, is_case: Bools) -> Floats:
    by_label = pd.Series(scores).groupby(is_case)
    return ndtri((by_label.rank() - 0.5) / by_label.transform("size")).to_numpy()


def patients(groups: Ints, is_case: Bools, codes: Ints, levels: int) -> Ints:
    """(levels, 2): among the others, and among the cases."""
    return Rates.of(is_case, groups, 2 * codes + is_case, 2 * levels).patients.reshape(levels, 2)


@dataclass(frozen=True, eq=False)
class Forecast:
    known: Site
    is_case: Bools
    threshold: float
    new: Site

    @property
    def calls(self) -> Calls:
        return Calls(self.known.scores, self.is_case, self.threshold)

    @cached_property
    def ranks(self) -> Floats:
        return normal_scores(self.known.scores, self.is_case)

    @cached_property
    def _cells(self) -> tuple[list[str], Ints]:
        """Step by step, the feature that adds most divides them. The known rows come first, and then the new."""
        count, chosen, reached = len(self.is_case), list[str](), 0.0
        cells = np.zeros(count + len(self.new.scores), np.intp)
        while len(chosen) < MOST_FEATURES:
            tried = {name: self._divided(cells, name, bool(chosen)) for name in self.new.levels if name not in chosen}
            shares = {name: explained(self.ranks, self.is_case, own[:count]) for name, own in tried.items()}
            if (best := max(shares, key=shares.__getitem__, default=None)) is None or shares[best] < reached + MATTERS:
                break
            chosen, cells, reached = [*chosen, best], tried[best], shares[best]
        return chosen, cells

    def _divided(self, cells: Ints, feature: str, later: bool) -> Ints:
        """Levels with too few patients share a cell. After the first feature, that is the cell of the largest level."""
        codes = np.r_[self.known.levels[feature], self.new.levels[feature]]
        levels, count = codes.max() + 1, len(self.is_case)
        fewest = patients(self.known.groups, self.is_case, (cells * levels + codes)[:count], (cells.max() + 1) * levels)
        fewest = fewest.min(axis=1).reshape(-1, levels)
        needed, rest = (FEWEST_LATER, fewest.argmax(axis=1)[cells]) if later else (FEWEST, levels)
        return np.unique(
            cells * (levels + 1) + np.where(fewest[cells, codes] >= needed, codes, rest), return_inverse=True
        )[1]

    @property
    def features(self) -> list[str]:
        """Those that make the cells."""
        return self._cells[0]

    def adds(self, feature: str) -> float:
        """The share of the known scores' variance that it explains beyond the cells."""
        cells, codes = self._cells[1][: len(self.is_case)], self.known.levels[feature]
        finer = cells * (codes.max() + 1) + codes
        return explained(self.ranks, self.is_case, finer) - explained(self.ranks, self.is_case, cells)

    @cached_property
    def _mixtures(self) -> list["_Mixture"]:
        here, there = np.split(self._cells[1], [len(self.is_case)])
        return [
            _Mixture(self.known[here == cell], self.is_case[here == cell], self.new[there == cell])
            for cell in np.unique(there)
        ]

    @property
    def can_be_checked(self) -> bool:
        """A score with two values is a mixture of anything."""
        return any(mixture.dof for mixture in self._mixtures)

    @cached_property
    def misfit(self) -> float:
        """The share of the new rows that no mixture accounts for. It is 0 where that could be chance."""
        tested = [mixture for mixture in self._mixtures if mixture.dof]
        chi_square, dof = sum(cell.chi_square.min() for cell in tested), sum(cell.dof for cell in tested)
        share = sum(cell.misplaced for cell in tested) / len(self.new.scores)
        return share if tested and chdtrc(dof, chi_square) < ALPHA and share >= LEAST_MISFIT else 0.0

    def _prevalences(self, rng: np.random.Generator) -> Floats:
        """(draws, cells), from the posterior. It stays near the known ones unless the new scores speak against it."""
        overall, mixtures = self.is_case.mean(), self._mixtures
        cases, others = (
            np.array([mixture.sizes for mixture in mixtures]).T + 2 * PRIOR_ROWS * np.c_[[overall, 1 - overall]]
        )
        shares = [(cell.is_case.sum() + overall) / (len(cell.is_case) + 1) for cell in mixtures]
        variances = np.square(OWN_SHIFTS)[:, None] + 1 / cases.clip(min=0.5) + 1 / others.clip(min=0.5)
        apart = LOG_ODDS - logit(shares)[:, None] - SHIFTS[:, None, None]
        prior = softmax(-np.square(apart) / (2 * variances[:, None, :, None]), axis=-1)  # (2, shifts, cells, grid)
        joint = prior * softmax([-mixture.chi_square / 2 for mixture in mixtures], axis=-1) + 1e-300
        weights = softmax(np.log(joint.sum(axis=-1)).sum(axis=-1) - np.square(SHIFTS / COMMON_SHIFT) / 2).ravel()
        below = (joint / joint.sum(axis=-1, keepdims=True)).cumsum(axis=-1).reshape(len(weights), len(mixtures), -1)
        drawn = below[rng.choice(len(weights), DRAWS, p=weights)] < rng.random((DRAWS, len(mixtures), 1))
        return expit(LOG_ODDS[drawn.sum(axis=-1).clip(max=len(LOG_ODDS) - 1)])

    @cached_property
    def _cases(self) -> tuple[Floats, Floats]:
        """The new rows (cells, 2) that it clears and that it flags, and (draws, cells, 2) the cases among them."""
        rng, flagged = np.random.default_rng(0), self.known.scores >= self.threshold
        overall = Rates.of(flagged, self.known.groups, self.is_case.astype(np.intp), 2)
        usual = (overall.hits + 0.5) / (overall.counts + 1)
        each = [
            Rates.of(cell.known.scores >= self.threshold, cell.known.groups, cell.is_case.astype(np.intp), 2)
            for cell in self._mixtures
        ]
        sizes, rates = np.array([own.effective for own in each]), np.nan_to_num([own.value for own in each])
        flags = rng.beta(
            sizes * rates + PRIOR_ROWS * usual, sizes * (1 - rates) + PRIOR_ROWS * (1 - usual), (DRAWS, *sizes.shape)
        ).clip(1e-9, 1 - 1e-9)
        prevalences = self._prevalences(rng)
        both = np.stack([1 - flags, flags], axis=2) * np.stack([1 - prevalences, prevalences], axis=-1)[:, :, None]
        rows = np.array([np.bincount(cell.new.scores >= self.threshold, minlength=2) for cell in self._mixtures])
        # Which of these rows are cases is a matter of chance too, and of fewer patients than rows.
        independent = np.ceil(rows * overall.effective[1] / overall.counts[1]).astype(np.intp)
        return rows, rng.binomial(independent, both[..., 1] / both.sum(axis=-1)) * rows / independent.clip(min=1)

    @cached_property
    def rates(self) -> pd.DataFrame:
        """By measure: `value`, `low` and `high`, for these very rows."""
        rows, cases = self._cases
        (cleared, flagged), (missed, found) = rows.sum(axis=0), cases.sum(axis=1).T
        parts = [found, cleared - missed, found, cleared - missed, found + missed]
        wholes = [found + missed, cleared + flagged - found - missed, flagged, cleared, cleared + flagged]
        draws = pd.DataFrame(
            {
                name: part / np.where(whole, whole, np.nan)
                for name, part, whole in zip(MEASURES, parts, wholes, strict=True)
            }
        )
        return draws.quantile([0.5, ALPHA / 2, 1 - ALPHA / 2]).set_axis(["value", "low", "high"]).T

    @cached_property
    def chances(self) -> Floats:
        """Of each new row to be a case, from its cell and its decision."""
        rows, cases = self._cases
        cells = np.unique(self._cells[1][len(self.is_case) :], return_inverse=True)[1]
        return (cases.mean(axis=0) / rows.clip(min=1))[cells, (self.new.scores >= self.threshold).astype(np.intp)]

    def effects(self, feature: str) -> tuple[float, float]:
        """On sensitivity and specificity, of how this one feature is spread over the cases and the others there."""
        here, there = self.known.levels[feature], self.new.levels[feature]
        levels, correct, changes = max(here.max(), there.max()) + 1, self.calls.correct, []
        for side, weights in ((self.is_case, self.chances), (~self.is_case, 1 - self.chances)):
            counts, right = (np.bincount(here[side], values, levels) for values in (None, correct[side]))
            usual, shares = correct[side].mean(), np.bincount(there, weights, levels) / max(weights.sum(), 1e-9)
            changes.append(float((shares - counts / counts.sum()) @ ((right + usual) / (counts + 1))))
        return changes[0], changes[1]


@dataclass(frozen=True, eq=False)
class _Mixture:
    """In one cell: how well each prevalence of the grid fits the histogram of the new scores."""

    known: Site
    is_case: Bools
    new: Site

    @cached_property
    def _edges(self) -> Floats:
        """The cases count as much as the others, however few they are."""
        if not len(scores := self.known.scores):
            return scores
        weights = 1 / np.bincount(self.is_case, minlength=2)[self.is_case.astype(np.intp)]
        edges = np.unique(np.quantile(scores, CUTS, weights=weights, method="inverted_cdf"))
        return edges[edges < scores.max()]

    def _histogram(self, site: Site) -> tuple[Floats, float]:
        """Its shares, and the independent rows that they are worth."""
        bins, count = np.searchsorted(self._edges, site.scores), len(self._edges) + 1
        if not len(bins):
            return np.full(count, 1 / count), 0
        upper = Rates.of(site.scores > np.median(site.scores), site.groups, np.zeros(len(bins), np.intp), 1)
        return np.bincount(bins, minlength=count) / len(bins), float(upper.effective[0])

    @cached_property
    def _histograms(self) -> list[tuple[Floats, float]]:
        return [self._histogram(site) for site in (self.known[self.is_case], self.known[~self.is_case], self.new)]

    @property
    def sizes(self) -> list[float]:
        """Of the known cases and the known others."""
        return [size for _, size in self._histograms[:2]]

    @cached_property
    def _residuals(self) -> tuple[Floats, Floats]:
        """(grid, bins), with their variances. Both sites are samples."""
        (cases, _), (others, _), (seen, size) = self._histograms
        prevalence = expit(LOG_ODDS)[:, None]
        expected, variance = prevalence * cases + (1 - prevalence) * others, np.zeros((len(prevalence), len(seen)))
        parts = [((expected + seen) / 2, size), *self._histograms[:2]]
        for weight, (shares, rows) in zip((1, prevalence, 1 - prevalence), parts, strict=True):
            variance += weight**2 * (shares * rows + PRIOR_ROWS) / (rows + PRIOR_ROWS) / max(rows, PRIOR_ROWS)
        return seen - expected, variance

    @cached_property
    def chi_square(self) -> Floats:
        residuals, variances = self._residuals
        return (np.square(residuals) / variances).sum(axis=1)

    @property
    def dof(self) -> int:
        return max(len(self._edges) - 1, 0)

    @property
    def misplaced(self) -> float:
        """Rows, at the prevalence that fits best."""
        return float(np.abs(self._residuals[0][self.chi_square.argmin()]).sum() / 2 * len(self.new.scores))
