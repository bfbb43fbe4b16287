"""What a test conditions on: labels, covariates, and which rows belong together.

docs/method.md, "Adjusting" and "Groups".
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from featureuse._base.arrays import Floats, Ints
from featureuse._base.lazy import cached_property
from featureuse.independence.clusters import GroupBlocks, block_order
from featureuse.independence.covariates import indicators, regressors
from featureuse.independence.interactions import Pair, simple_functions
from featureuse.independence.variable import Variable

MODIFIER_CURVES, MODIFIER_LEVELS = 8, 40  # of all covariates together; each costs as much as a feature's function
SMALL_LABEL = 100  # rows on average, under which a loop over the labels costs more than a copy
MOST_WITHIN_REGRESSORS = 2000  # past this, inverting their Gram matrix would dominate the audit


class Design:
    """Rows sorted by label. `groups` is None where no group has two rows."""

    def __init__(
        self, labels: Ints, groups: Ints | None = None, covariates: Sequence[Variable] = (), pairs: Sequence[Pair] = ()
    ) -> None:
        """`pairs` of covariates are adjusted for together, also where there are too many to do that for all."""
        self.n = len(labels)
        self.starts = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1]])
        self.sizes = np.diff(np.r_[self.starts, self.n])
        self.spans = [slice(start, start + size) for start, size in zip(self.starts, self.sizes, strict=True)]
        self.labels = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.small_labels = self.n < SMALL_LABEL * len(self.sizes)
        self.groups: Ints | None = None
        self.group_count = self.n
        if groups is not None:
            names, codes = np.unique(groups, return_inverse=True)
            if len(names) < self.n:
                self.groups, self.group_count = codes, len(names)
        self.covariates = covariates
        self.dof = self.sizes - 1
        self._fits: list[tuple[sparse.csr_array, Floats]] = []
        self.lacks_pairs = 0.0  # the share of rows whose labels are too small for them
        if covariates:
            for label, span in enumerate(self.spans):
                own = [Variable(covariate.values[span], covariate.scale) for covariate in covariates]
                matrix, complete = regressors(own, self.sizes[label], pairs)
                self.lacks_pairs += 0 if complete else self.sizes[label] / self.n
                whitener = _whitener((matrix.T @ matrix).toarray())
                self._fits.append((matrix, whitener))
                self.dof[label] = self.sizes[label] - whitener.shape[1]

    @property
    def exchangeable(self) -> bool:
        """Whether shuffling single rows within labels gives the null distribution."""
        return self.groups is None and not self.covariates

    @cached_property
    def modifiers(self) -> Floats:
        """(M, n): simple functions of the covariates, along which a feature's effect may change."""
        curves = int(np.clip(MODIFIER_CURVES // max(len(self.covariates), 1), 1, 4))
        levels = max(MODIFIER_LEVELS // max(sum(covariate.scale == "category" for covariate in self.covariates), 1), 1)
        parts = [simple_functions(covariate, self.spans, curves, levels) for covariate in self.covariates]
        functions = np.concatenate([np.empty((0, self.n)), *parts])
        self.demean(functions)
        return functions[functions.any(axis=1)]

    def totals(self, values: Floats) -> Floats:
        """(..., n) to (L, ...): the sum in each label."""
        return np.moveaxis(np.add.reduceat(values, self.starts, axis=-1), -1, 0)

    def products(self, a: Floats, b: Floats) -> Floats:
        """(J, n) and (K, n) to (L, J, K): the sums of products in each label."""
        result = np.empty((len(self.spans), len(a), len(b)))
        for own, span in zip(result, self.spans, strict=True):
            np.matmul(a[:, span], b[:, span].T, out=own)
        return result

    def centre(self, values: Floats) -> Floats:
        """Remove, in place, what the label and the covariates predict."""
        self.demean(values)
        for span, (matrix, whitener) in zip(self.spans, self._fits, strict=False):
            part = values[..., span]
            flat = part.reshape(-1, part.shape[-1])
            before = np.einsum("jn,jn->j", flat, flat)
            residual = flat - (matrix @ (whitener @ (whitener.T @ (matrix.T @ flat.T)))).T
            part[...] = _without_rounding(residual, before).reshape(part.shape)
        return values

    def demean(self, values: Floats) -> None:
        """Remove, in place, each label's mean."""
        means = np.add.reduceat(values, self.starts, axis=-1) / self.sizes
        # A constant must become exactly zero, not its rounding error.
        first = values.take(self.starts, axis=-1)
        means = np.where(np.abs(means - first) <= 1e-13 * np.abs(first), first, means)
        if self.small_labels:
            values -= means.repeat(self.sizes, axis=-1)
            return
        for label, span in enumerate(self.spans):
            values[..., span] -= means[..., label, None]

    @cached_property
    def label_clusters(self) -> GroupBlocks:
        """A cluster for each group in each label."""
        assert self.groups is not None
        return GroupBlocks(self.groups, self.spans)

    @cached_property
    def clusters(self) -> GroupBlocks:
        """A cluster for each group. Its results by label must be summed, since groups may or may not span labels."""
        assert self.groups is not None
        return GroupBlocks(self.groups, [slice(0, self.n)]) if self.groups_span_labels else self.label_clusters

    @cached_property
    def groups_span_labels(self) -> bool:
        return self.groups is not None and len(self.label_clusters.sizes) > self.group_count

    @cached_property
    def label_overlap(self) -> sparse.csr_array:
        """(L, L): the number of pairs of rows that share a group, by their two labels."""
        parts = self.label_clusters
        counts = sparse.csr_array((parts.sizes.astype(float), (parts.group, parts.label)))
        return sparse.csr_array(counts.T @ counts)

    @cached_property
    def within(self) -> "WithinGroups | None":
        if self.groups is None or self.n - self.dof.sum() > MOST_WITHIN_REGRESSORS:
            return None
        nuisance = None
        if self._fits:
            nuisance = sparse.block_diag([matrix @ whitener for matrix, whitener in self._fits], format="csr")
        elif self.groups_span_labels:
            nuisance = indicators(self.labels)
        within = WithinGroups(self.groups, nuisance)
        return within if within.dof >= 10 else None


class WithinGroups:
    """Contrasts between the rows of one group, free of labels and covariates."""

    def __init__(self, groups: Ints, nuisance: sparse.csr_array | None) -> None:
        shared = np.flatnonzero(np.bincount(groups)[groups] > 1)
        self.rows = shared[block_order(np.zeros_like(shared), groups[shared])]
        self.clusters = GroupBlocks(groups[self.rows], [slice(0, len(self.rows))])
        self.dof = len(self.rows) - len(self.clusters.sizes)
        self._fit = None
        if nuisance is not None:
            matrix = nuisance[self.rows]
            sums = indicators(self.clusters.codes).T @ matrix
            gram = (matrix.T @ matrix).toarray()
            between = (sums.T @ sums.multiply(1 / self.clusters.sizes[:, None])).toarray()
            self._fit = matrix, _whitener(gram - between, scale=gram.max())
            self.dof -= self._fit[1].shape[1]

    def contrasts(self, values: Floats) -> Floats:
        """(J, n) to (J, rows that share a group)."""
        shared = values.take(self.rows, axis=1)
        result = self._less_group_means(shared)
        if self._fit is not None:
            matrix, whitener = self._fit
            result -= self._less_group_means((matrix @ (whitener @ (whitener.T @ (matrix.T @ result.T)))).T)
        return _without_rounding(result, np.einsum("jn,jn->j", shared, shared))

    def _less_group_means(self, values: Floats) -> Floats:
        return values - self.clusters.spread(self.clusters.sums(values) / self.clusters.sizes)


def _whitener(gram: Floats, scale: float | None = None) -> Floats:
    """W such that X W has orthonormal columns, given X'X."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-10 * (values[-1] if scale is None else scale)
    return vectors[:, kept] / np.sqrt(values[kept])


def _without_rounding(residuals: Floats, squares_before: Floats) -> Floats:
    """Zero the residuals of a perfect fit, whose rounding errors would otherwise be tested as data."""
    residuals[np.einsum("jn,jn->j", residuals, residuals) < 1e-10 * squares_before] = 0
    return residuals
