"""Columns as a few basis functions each, which turns a whole matrix of tests into matrix products.

docs/method.md, "Bases".
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from featureuse._base.arrays import Floats
from featureuse._base.lazy import cached_property
from featureuse.independence.clusters import Packed
from featureuse.independence.design import Design
from featureuse.independence.ranks import Ranks
from featureuse.independence.tails import ratio
from featureuse.independence.variable import Variable

T = TypeVar("T")
ROWS_PER_FUNCTION = 25
FEATURE_WAVES = 5
SCORE_WAVES = 2
ANGLE_WAVES = 4
FIRST_WAVE = 2  # an ordered basis is: line, parabola, then cosine and sine of each frequency, then two tail steps
ORDERED_FUNCTIONS = FIRST_WAVE + 2 * FEATURE_WAVES + 2
LEAST_ICC = 0.03  # keeps one huge group from outweighing all the others
MOST_GRAM_VALUES = 2**21  # labels x functions x functions
MOST_CHANGING = 60  # functions for an effect that changes along the covariates
TAIL = 1.645  # the normal score that cuts off 5%


class InClusters(NamedTuple):
    packed: Packed
    pair_sum: Floats
    pair_mean: Floats


class Basis:
    """Centred functions of S columns, as (S, K, n), and what the tests need to know of them."""

    def __init__(
        self, design: Design, functions: Floats, row_variance: Floats | None = None, watched: int | None = None
    ) -> None:
        self._watched = watched
        self._products: dict[tuple[bool, int], tuple[Floats, Floats]] = {}
        self._derived: dict[Callable[[Basis], Any], Any] = {}
        self.design = design
        self.functions = functions
        self.flat = functions.reshape(-1, design.n)
        # Each row's variance, where it differs within a label. (S K, n), or (S, n) as a share of the label's.
        self.row_variance = row_variance

    def once(self, derive: Callable[["Basis"], T]) -> T:
        """`derive(self)`, shared by all features that meet these scores."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        return self._derived[derive]

    def times(self, other: Floats, *, squared: bool = False) -> Floats:
        """(L, J, K): each label's sums of products of the functions, or their squares, with `other` (K, n)."""
        if (squared, id(other)) not in self._products:
            Basis.multiply([self], other, squared)
        return self._products[squared, id(other)][0]

    @staticmethod
    def multiply(bases: Sequence["Basis"], other: Floats, squared: bool) -> None:
        """Work out `times` for several features in one pass over `other`, which is too large for the cache."""
        parts = [basis.watched_squares if squared else basis.flat for basis in bases]
        products = bases[0].design.products(parts[0] if len(parts) == 1 else np.concatenate(parts), other)
        for basis, own in zip(
            bases, np.split(products, np.cumsum([len(part) for part in parts])[:-1], axis=1), strict=True
        ):
            basis._products[squared, id(other)] = own, other  # holding `other` keeps its id its own

    @cached_property
    def power_sums(self) -> Floats:
        """(3, L, S K): the sums of squares, cubes and fourth powers."""
        if self.design.small_labels:
            squares = np.square(self.flat)
            return np.stack([self.design.totals(powers) for powers in (squares, squares * self.flat, squares**2)])
        result = np.empty((3, len(self.design.spans), len(self.flat)))
        for label, span in enumerate(self.design.spans):
            values = self.flat[:, span]
            squares = np.square(values)
            result[:, label] = np.vecdot(values, values), np.vecdot(squares, values), np.vecdot(squares, squares)
        return result

    @cached_property
    def shape_terms(self) -> Floats:
        """(4, L, S K): this side's factors of a shuffled product's second, third and fourth cumulant, and its step."""
        n = self.design.sizes[:, None].astype(float)
        s2, s3, s4 = self.power_sums
        third = s3 * np.sqrt(ratio(n, (n - 1) * (n - 2)))
        fourth = (n * (n + 1) * s4 - 3 * (n - 1) * s2**2) * np.sqrt(
            ratio(np.ones(1), (n + 1) * n * (n - 1) * (n - 2) * (n - 3))
        )
        # Kurtosis equals squared skew plus one only where there are just two values.
        skew_squared = ratio(n * s3**2, s2**3)
        two_valued = ratio(n * s4, s2**2) - skew_squared < 1 + 1e-6
        gap = np.where(two_valued, np.sqrt(s2 / n * (skew_squared + 4)), 0)
        return np.stack([s2 * np.sqrt(ratio(np.ones(1), self.design.dof[:, None])), third, fourth, gap])

    @cached_property
    def grams(self) -> Floats:
        """(L, S, K, K): the sums of products of one column's functions."""
        return grams(self.functions, self.design.spans)

    @cached_property
    def cluster_grams(self) -> Floats:
        """The same for the sums over each group, in which the functions can be more alike than in single rows."""
        if self.design.groups is None:
            return self.grams
        clusters = self.design.label_clusters
        return grams(clusters.sums(self.functions), clusters.spans)

    @property
    def wide(self) -> bool:
        """Whether a Gram matrix for each label would take too much memory."""
        return len(self.design.spans) * len(self.flat) ** 2 > MOST_GRAM_VALUES

    def summed_grams(self, weights: Floats, functions: slice, *, by_group: bool = False) -> Floats:
        """(S, J, J): one feature's `grams` or `cluster_grams`, summed over labels with `weights` (L, S)."""
        if not self.wide:
            return np.tensordot(
                weights, (self.cluster_grams if by_group else self.grams)[:, 0, functions, functions], (0, 0)
            )
        values, spans = self.flat[functions], self.design.spans
        if by_group and self.design.groups is not None:
            values, spans = self.design.label_clusters.sums(values), self.design.label_clusters.spans
        total = np.zeros((weights.shape[1], len(values), len(values)))
        for weight, span in zip(weights, spans, strict=True):
            present = np.flatnonzero(values[:, span].any(axis=1))
            part = values[present, span]
            total[:, present[:, None], present] += weight[:, None, None] * (part @ part.T)
        return total

    @cached_property
    def watched(self) -> Floats:
        """(S W, n): the functions whose products are summed per group, and not only modelled."""
        return self.functions[:, : self._watched].reshape(-1, self.design.n)

    @cached_property
    def watched_squares(self) -> Floats:
        return np.square(self.watched)

    @cached_property
    def in_label_clusters(self) -> InClusters:
        clusters = self.design.label_clusters
        return InClusters(clusters.pack(self.watched), *clusters.pair_moments(self.flat))

    @cached_property
    def in_clusters(self) -> InClusters:
        clusters = self.design.clusters
        return InClusters(clusters.pack(self.watched), *clusters.pair_moments(self.flat))


class Ordered:
    """Columns whose values have an order, as (S, n)."""

    def __init__(self, design: Design, values: Floats) -> None:
        self.design = design
        self.values = values
        self.ranks = Ranks(values, design.spans)
        self.levels = self.ranks.distinct.max(axis=1)

    @cached_property
    def uniform(self) -> Floats:
        return self.design.centre(self.ranks.uniform.copy())

    @cached_property
    def line(self) -> Floats:
        return self.design.centre(self.ranks.normal.copy())

    @cached_property
    def argument(self) -> Floats:
        """The normal scores that the curved functions are taken of."""
        if not self.design.covariates:
            return self.ranks.normal
        # What the covariates leave of a tied column is a jagged function of them, which no spline would remove.
        smooth = (self.ranks.tied_share < 0.02) & self.line.any(axis=1)
        return np.where(smooth[:, None], Ranks(self.line.round(9), self.design.spans).normal, self.ranks.normal)

    def functions(self, waves: int, tails: bool) -> Floats:
        t = self.argument
        result = np.empty((len(t), FIRST_WAVE + 2 * waves + 2 * tails, self.design.n))
        result[:, 0] = self.ranks.normal
        np.square(t, out=result[:, 1])
        _fill_waves(result[:, FIRST_WAVE : FIRST_WAVE + 2 * waves], t)
        if tails:
            result[:, -2], result[:, -1] = t > TAIL, t < -TAIL
        return self.design.centre(result)

    @cached_property
    def normal_to_rank(self) -> Floats:
        """(S,): the correlation of ranks with normal scores, which converts a correlation from one to the other."""
        line, uniform = self.line, self.uniform
        return ratio(np.vecdot(line, uniform), np.sqrt(np.vecdot(line, line) * np.vecdot(uniform, uniform)))


class Scores(Ordered):
    """Several predictions, prepared once for all features."""

    @cached_property
    def label_squares(self) -> Floats:
        """(L, S): the line's sums of squares."""
        return self.design.totals(np.square(self.line))

    @cached_property
    def label_icc(self) -> Floats:
        """(L, S): the correlation between two scores of one group."""
        pairs = self.design.label_clusters.pair_moments(self.line)[1]
        return np.clip(ratio(pairs, self.label_squares / self.design.sizes[:, None]), 0, 1)

    @cached_property
    def icc(self) -> Floats:
        """(S,): the same over all labels."""
        if self.design.groups is None:
            return np.zeros(len(self.values))
        clusters = self.design.clusters
        pairs = np.average(clusters.pair_moments(self.line)[1], 0, clusters.pair_weights)
        return ratio(pairs, self.label_squares.sum(axis=0) / self.design.n).clip(0, 1)

    @cached_property
    def row_weights(self) -> Floats | None:
        """(S, n). A group's rows count for less the more their scores resemble each other."""
        if self.design.groups is None:
            return None
        clusters = self.design.clusters
        return 1 / (1 + np.clip(self.icc, LEAST_ICC, 1)[:, None] * (clusters.sizes[clusters.codes] - 1))

    @cached_property
    def weight_sums(self) -> tuple[Floats, Floats, Floats]:
        """Each (S,): the sums of the weights, of their squares, and of their products within groups."""
        weights = self.row_weights
        assert weights is not None
        return (
            weights.sum(axis=1),
            np.vecdot(weights, weights),
            self.design.clusters.pair_moments(weights)[0].sum(axis=0),
        )

    @cached_property
    def shared_row_weights(self) -> Floats:
        """The weights of the rows that share a group."""
        assert self.row_weights is not None and self.design.within
        return self.row_weights.take(self.design.within.rows, axis=1)

    def weighted(self, functions: Floats, watched: int | None = None) -> Basis:
        """The basis that is tested, from centred functions of these scores, which it overwrites."""
        design, weights = self.design, self.row_weights
        row_variance = None
        if design.covariates:
            squares = np.square(functions)
            row_variance = squares - design.centre(squares.copy())
            row_variance *= ratio(design.sizes, design.dof)[design.labels]
            if weights is not None:
                row_variance *= np.square(weights)[:, None]
            row_variance = row_variance.reshape(-1, design.n)
        elif weights is not None:
            row_variance = np.square(weights)
            row_variance /= (design.totals(row_variance) / design.sizes[:, None]).T[:, design.labels]
        if weights is not None:
            functions *= weights[:, None]
            design.centre(functions)
        return Basis(design, functions, row_variance, watched)

    @cached_property
    def basis(self) -> Basis:
        return self.weighted(self.functions(SCORE_WAVES, tails=False), watched=FIRST_WAVE)

    @cached_property
    def contrasts(self) -> "Contrasts | None":
        return Contrasts(self.design, self.line, self.values) if self.design.within else None

    def prepare(self) -> list[tuple[Floats, bool]]:
        """Compute now what the tests would on first use. Returns what they will ask `Basis.times` for."""
        basis = self.basis
        _ = basis.shape_terms, basis.cluster_grams
        factors = [(basis.flat, False), (self.line, False)]
        if basis.row_variance is not None:
            factors.append((basis.row_variance, True))
        if self.row_weights is not None:
            _ = basis.in_label_clusters
            factors += [(basis.watched_squares, True), (self.row_weights, True)]
        return factors


class FeatureBasis:
    """One feature, on whichever scale it has."""

    def __init__(self, design: Design, variable: Variable) -> None:
        self.design = design
        self.variable = variable
        self.ordered = Ordered(design, variable.values[None]) if variable.scale == "ordered" else None

    @cached_property
    def angle(self) -> Floats:
        """Measured from the mean direction, so that no result depends on where zero lies."""
        values = self.variable.values
        return values - np.arctan2(np.sin(values).sum(), np.cos(values).sum())

    @cached_property
    def basis(self) -> Basis:
        """Its own functions and then, with covariates, its simplest ones times their `modifiers`."""
        values, design = self.variable.values, self.design
        if self.ordered:
            functions = self.ordered.functions(FEATURE_WAVES, tails=True)
        elif self.variable.scale == "angle":
            functions = np.empty((1, 2 * ANGLE_WAVES, len(values)))
            _fill_waves(functions, self.angle[None])
            functions = design.centre(functions.round(12))
        else:
            functions = design.centre((np.unique(values)[:, None] == values).astype(float)[None])
        if not len(design.modifiers):
            return Basis(design, functions)
        simplest = functions[0, self.linear]
        most = min(max(1, MOST_CHANGING // len(design.modifiers)), len(simplest) - (self.variable.scale == "category"))
        simplest = simplest[np.argsort(-np.vecdot(simplest, simplest).round(6), kind="stable")[:most]]
        changing = design.centre((simplest[:, None] * design.modifiers).reshape(1, -1, design.n))
        return Basis(design, np.concatenate([functions, changing], axis=1))

    @cached_property
    def by_label(self) -> Basis:
        """For work within single labels. Of very many labels and categories, each label keeps its own commonest."""
        if self.variable.scale != "category" or not self.basis.wide:
            return self.basis
        squares = self.basis.power_sums[0]
        width = min(max(2, int(np.sqrt(MOST_GRAM_VALUES / len(squares)))), np.count_nonzero(squares, axis=1).max())
        own = np.argsort(-squares.round(6), axis=1, kind="stable")[:, : max(width, 1)]
        return Basis(self.design, np.take_along_axis(self.basis.flat, own.T[:, self.design.labels], axis=0)[None])

    @cached_property
    def linear(self) -> slice:
        """The functions that a linear test looks at: the line, one cosine and sine, or every category."""
        scale = self.variable.scale
        return slice(0, self.variable.levels if scale == "category" else 1 if scale == "ordered" else 2)

    @cached_property
    def curve_inverse(self) -> tuple[Floats, Floats]:
        """(L, J, J): the inverse Gram matrix of the functions that each label can carry. (L,): their number."""
        grams = self.by_label.grams[:, 0]
        if self.variable.scale != "category":
            # After the two simplest functions come those that change along the covariates, and then the finer ones.
            own, place = ORDERED_FUNCTIONS if self.ordered else 2 * ANGLE_WAVES, np.arange(grams.shape[1])
            turn = np.where(place < 2, place, np.where(place < own, place + len(place) - own, place - own + 2))
            kept = turn < np.maximum(self.design.dof // ROWS_PER_FUNCTION, 2)[:, None]
            width = np.flatnonzero(kept.any(axis=0))[-1] + 1
            grams = (grams * kept[:, :, None] * kept[:, None, :])[:, :width, :width]
        inverse = np.zeros(self.by_label.grams[:, 0].shape)
        used = inverse[:, : grams.shape[1], : grams.shape[1]] = np.linalg.pinv(grams, rtol=1e-9, hermitian=True)
        return inverse, np.einsum("ljk,ljk->l", used, grams).round()

    def forget_products(self) -> None:
        self.basis._products.clear()
        self.by_label._products.clear()

    def prepare(self) -> None:
        """Do now the work on whole columns that the tests would do on first use."""
        _ = self.by_label.grams, self.by_label.cluster_grams
        if self.design.groups is not None:
            _ = self.basis.in_label_clusters, self.basis.watched_squares, self.design.within and self.contrasts

    @cached_property
    def contrasts(self) -> "Contrasts":
        return Contrasts(self.design, self.basis.flat, self.variable.values[None])


class Contrasts:
    """Functions as they vary within groups."""

    def __init__(self, design: Design, functions: Floats, values: Floats) -> None:
        within = design.within
        assert within is not None
        # Ranks within labels differ between a patient's labels even where the value does not.
        shared, codes = values.take(within.rows, axis=1), within.clusters.codes
        representative = np.empty(len(within.clusters.sizes), np.intp)
        representative[codes] = np.arange(len(codes))
        varies = (shared != shared.take(representative[codes], axis=1)).any(axis=1)
        self.values = within.contrasts(functions) * varies[:, None]
        self.squares = np.square(self.values)
        self.total = self.squares.sum(axis=1)
        self.packed = within.clusters.pack(self.values)


def _fill_waves(out: Floats, phase: Floats) -> None:
    """Write cos t, sin t, cos 2t, ... into (S, 2 waves, n)."""
    half = np.tan(phase / 2)  # one tangent costs far less than a cosine and a sine
    twice = 2 / (1 + half * half)
    np.subtract(twice, 1, out=out[:, 0])
    np.multiply(twice, half, out=out[:, 1])
    double = 2 * out[:, :1]
    for index in range(2, out.shape[1], 2):
        wave = np.multiply(out[:, index - 2 : index], double, out=out[:, index : index + 2])
        wave -= out[:, index - 4 : index - 2] if index > 2 else [[1], [0]]


def grams(functions: Floats, spans: list[slice]) -> Floats:
    """(S, K, n) to (L, S, K, K)."""
    result = np.empty((len(spans), *functions.shape[:2], functions.shape[1]))
    for own, span in zip(result, spans, strict=True):
        np.matmul(part := functions[..., span], part.transpose(0, 2, 1), out=own)
    return result
