"""Stepwise selection among terms, from parts of their Gram matrix. docs/method.md, "Drivers"."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import pairwise, permutations

import numpy as np
from scipy.linalg import blas, lapack
from scipy.special import chdtrc

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse.independence.design import Design
from featureuse.independence.terms import Term

RIDGE = 1e-4  # on columns of unit length: well above single precision's rounding, and far below any real direction
ORDERS = 12  # in which drivers enter, for their Shapley shares. Up to three drivers, these are all orders
KEPT_TERMS = 48  # whose rows of the Gram matrix are kept for the next score. It bounds the memory
Z = 1.959964


@dataclass(frozen=True)
class Gain:
    """What a term adds to others."""

    log_p: float
    squares: float  # of the response, less what chance would give


class Regressors:
    """Terms side by side. Their whole Gram matrix would grow with the square of their number, and is never needed."""

    def __init__(self, design: Design, terms: Sequence[Term]) -> None:
        self.design, self.steps = design, [term.steps for term in terms]
        self.columns = np.concatenate([term.columns for term in terms])
        edges = list(pairwise(np.cumsum([0, *(len(term.columns) for term in terms)])))
        self.places = [np.arange(start, stop) for start, stop in edges]
        self.terms = [Term(self.columns[slice(*span)], steps) for span, steps in zip(edges, self.steps, strict=True)]
        self._own: dict[int, Floats] = {}
        self._with_all: dict[int, Floats] = {}

    def own_gram(self, term: int) -> Floats:
        if term not in self._own:
            columns = self.terms[term].columns
            self._own[term] = (columns @ columns.T).astype(float) + RIDGE * np.eye(len(columns))
        return self._own[term]

    def gram_rows(self, term: int) -> Floats:
        """Its columns against all."""
        if (rows := self._with_all.pop(term, None)) is None:
            rows = (self.terms[term].columns @ self.columns.T).astype(float)
            rows[:, self.places[term]] = self.own_gram(term)
        self._with_all = dict(list(self._with_all.items())[-KEPT_TERMS:]) | {term: rows}
        return rows

    def only_in(self, rows: Bools) -> "Regressors":
        return Regressors(self.design, [replace(term, columns=term.columns * rows) for term in self.terms])

    def indices(self, terms: Iterable[int]) -> Ints:
        return np.concatenate([np.empty(0, np.intp), *(self.places[term] for term in terms)])

    def design_effects(self, residuals: Floats) -> Floats:
        """For each term, the variance of its products with the residuals, over that for independent rows of equal
        spread.
        """
        design, effects = self.design, np.ones(len(self.places))
        scaled = (residuals / np.sqrt(np.mean(residuals**2) or 1)).astype(np.float32)
        for term, (place, steps) in enumerate(zip(self.places, self.steps, strict=True)):
            if steps:
                products = self.columns[place[0] : place[0] + min(len(place), max(steps[0], 6))] * scaled
                sums = products if design.groups is None else design.clusters.sums(products)
                variances = np.vecdot(sums, sums)
                effects[term] = max(1, variances[: steps[0]].mean(), variances.mean())
        return effects


class Regression:
    """One response on a growing set of terms, as the rows of a Cholesky factor."""

    def __init__(self, regressors: Regressors, response: Floats, rows: Bools | None = None) -> None:
        self.dof = float(regressors.design.dof.sum())
        if rows is not None:
            regressors, response, self.dof = regressors.only_in(rows), response * rows, self.dof - (~rows).sum()
        self.regressors, self.response = regressors, response
        self.sums = (regressors.columns @ response.astype(np.float32)).astype(float)
        self.total = float(response @ response)
        self.effects = np.ones(len(regressors.places))
        self.restart()

    def restart(self, terms: Iterable[int] = ()) -> "Regression":
        self.chosen: list[int] = []
        self._factor, self._left = np.empty((0, len(self.sums))), self.sums.copy()
        self.unexplained, self._spent = self.total, 0
        for term in terms:
            self.add(term)
        return self

    def _given_chosen(self, term: int) -> Floats:
        """The Cholesky factor of the term's columns, once the chosen ones are taken out of them."""
        span = _span(self.regressors.places[term])
        part = self._factor[:, span]
        return _cholesky(self.regressors.own_gram(term) - part.T @ part)

    def add(self, term: int) -> None:
        span, factor = _span(self.regressors.places[term]), self._given_chosen(term)
        rows = _solved(factor, self.regressors.gram_rows(term) - self._factor[:, span].T @ self._factor)
        deviates = _solved(factor, self._left[span, None])[:, 0]
        self._factor, self._left = np.concatenate([self._factor, rows]), self._left - deviates @ rows
        self.unexplained, self._spent = self.unexplained - float(deviates @ deviates), self._spent + _free(factor).sum()
        self.chosen.append(term)

    def gain(self, term: int) -> Gain:
        """Of a term that is not chosen."""
        if not self.regressors.steps[term]:
            return Gain(0, 0)
        factor = self._given_chosen(term)
        deviates = _solved(factor, self._left[_span(self.regressors.places[term]), None])[:, 0]
        return self._tested(
            term, factor, deviates, self.unexplained - float(deviates @ deviates), self._spent + len(factor)
        )

    def losses(self) -> dict[int, Gain]:
        """What each chosen term adds to the other chosen ones."""
        indices, found, start = self.regressors.indices(self.chosen), {}, 0
        inverse = _inverse(self._factor[:, indices].T) if len(indices) else np.empty((0, 0))
        weights = inverse @ self.sums[indices]
        for term in self.chosen:
            span = slice(start, start := start + len(self.regressors.places[term]))
            factor = _cholesky(_inverse(_cholesky(inverse[span, span])))
            found[term] = self._tested(term, factor, factor.T @ weights[span], self.unexplained, self._spent)
        return found

    def _tested(self, term: int, factor: Floats, deviates: Floats, unexplained: float, spent: float) -> Gain:
        """A χ² test for each of the term's nested sets of columns, with Bonferroni's correction."""
        if self.dof - spent < len(factor):
            return Gain(0, 0)
        ends, free = np.array(self.regressors.steps[term]) - 1, _free(factor)
        variance = max(unexplained, RIDGE * self.total) / (self.dof - spent) * self.effects[term]
        squares, dof = np.cumsum(deviates**2 * free)[ends], free.cumsum()[ends].clip(min=1)
        p = chdtrc(dof, squares / variance).min() * len(ends)
        # Far in the tail, where p is 0, the statistic still has to rank the terms.
        log_p = np.log(p) if p > 1e-250 else -575 - (squares / variance - dof).max()
        return Gain(min(log_p, 0), squares[-1] - dof[-1] * variance)

    def weights(self) -> Floats:
        """Of every column: 0 unless its term is chosen."""
        indices, weights = self.regressors.indices(self.chosen), np.zeros(len(self.sums))
        if len(indices):
            weights[indices] = lapack.dpotrs(self._factor[:, indices].T, self.sums[indices], lower=1)[0]
        return weights

    def residuals(self) -> Floats:
        return self.response - self.weights().astype(np.float32) @ self.regressors.columns

    def trial(self, term: int) -> "Regression":
        """A copy that has this term too."""
        other = copy(self)
        other.chosen = list(self.chosen)
        other.add(term)
        return other

    def of(self, response: Floats) -> "Regression":
        """Of another response, on the same terms."""
        other = Regression(self.regressors, response)
        other.chosen, other._factor, other._spent = list(self.chosen), self._factor, self._spent
        if len(indices := self.regressors.indices(self.chosen)):
            deviates = _solved(self._factor[:, indices].T, other.sums[indices, None])[:, 0]
            other._left, other.unexplained = (
                other.sums - deviates @ self._factor,
                other.total - float(deviates @ deviates),
            )
        return other

    def forward(self, candidates: Sequence[int], log_level: float) -> None:
        candidates = [term for term in candidates if term not in self.chosen]
        while candidates:
            gains = {term: self.gain(term) for term in candidates}
            if not (passing := [term for term in gains if gains[term].log_p < log_level]):
                return
            self.add(best := max(passing, key=lambda term: gains[term].squares))
            candidates.remove(best)

    def backward(self, log_level: float) -> None:
        while losses := self.losses():
            if losses[weakest := max(losses, key=lambda term: losses[term].log_p)].log_p < log_level:
                return
            self.restart([term for term in self.chosen if term != weakest])

    def shares(self, seed: int) -> Floats:
        """(3, chosen): each term's Shapley share of the total (Lindeman, Merenda and Gold), and its 95% interval."""
        count, regressors = len(self.chosen), self.regressors
        orders = list(permutations(range(count))) if count <= 3 else []
        rng = np.random.default_rng(seed)
        while count > 3 and len(orders) < ORDERS:
            orders += [order := tuple(rng.permutation(count)), order[::-1]]
        chance = self.unexplained / max(self.dof - self._spent, 1) * self.effects[self.chosen]
        shares, influence = np.zeros(count), np.zeros((count, len(self.response)), np.float32)
        for order in orders:
            terms = [self.chosen[place] for place in order]
            indices, sizes = regressors.indices(terms), np.array([len(regressors.places[term]) for term in terms])
            factor = _cholesky(np.concatenate([regressors.gram_rows(term)[:, indices] for term in terms]))
            deviates, starts = _solved(factor, self.sums[indices, None])[:, 0], sizes.cumsum() - sizes
            free = np.add.reduceat(_free(factor), starts, dtype=float)
            shares[list(order)] += (np.add.reduceat(deviates**2, starts) - free * chance[list(order)]) / len(orders)
            if order in (orders[0], orders[0][::-1]):
                # A row's part in a share is the drop in its squared residual as the term enters.
                entered = deviates[:, None] * (np.arange(len(indices))[:, None] < sizes.cumsum())
                weights = blas.dtrsm(1, factor, entered, lower=1, trans_a=1).T.astype(np.float32)
                fitted = weights @ regressors.columns[indices]
                residuals = np.vstack([self.response, self.response - fitted], dtype=np.float32)
                influence[list(order)] -= np.diff(residuals**2, axis=0) / min(count, 2)
        shares = (shares / self.total).clip(0, 1)
        influence -= np.outer(shares, self.response**2)
        influence -= influence.mean(axis=1, keepdims=True)
        sums = influence if regressors.design.groups is None else regressors.design.clusters.sums(influence)
        # On the scale of its root, a share's error hardly depends on its size.
        root = np.sqrt(shares)
        reach = Z * np.sqrt(np.vecdot(sums, sums)) / self.total / (2 * root.clip(min=0.02))
        return np.stack([shares, (root - reach).clip(min=0) ** 2, (root + reach).clip(max=1) ** 2])


def _span(place: Ints) -> slice:
    return slice(place[0], place[-1] + 1)


def _cholesky(gram: Floats) -> Floats:
    factor, failed = lapack.dpotrf(gram, lower=1, clean=1)
    if failed:  # rounding took more than the ridge
        values, vectors = np.linalg.eigh(gram)
        return np.linalg.cholesky((vectors * values.clip(min=RIDGE)) @ vectors.T)
    return factor


def _inverse(factor: Floats) -> Floats:
    inverse = lapack.dtrtri(np.tril(factor), lower=1)[0]
    return inverse.T @ inverse


def _solved(factor: Floats, right: Floats) -> Floats:
    return blas.dtrsm(1, factor, right, lower=1)


def _free(factor: Floats) -> Bools:
    """The columns that the earlier ones do not determine."""
    return factor.diagonal() ** 2 > 30 * RIDGE
