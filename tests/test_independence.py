"""One conformance suite for every test, and each against exact enumeration or another implementation."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from featureuse.independence import cmi, hsic
from featureuse.independence.bases import FeatureBasis, Scores
from featureuse.independence.cells import Cells
from featureuse.independence.clusters import GroupBlocks
from featureuse.independence.design import Design
from featureuse.independence.methods import TESTS, run_tests
from featureuse.independence.ranks import Ranks
from featureuse.independence.tails import calibrated, quadratic_tail, two_sided
from featureuse.independence.variable import Variable

LABELS = np.repeat([0, 1, 2], [360, 160, 80])
SCALES = {
    "continuous": lambda u: Variable(np.exp(u)),
    "binary": lambda u: Variable((u > 0.5) * 1.0),
    "mostly zero": lambda u: Variable(np.maximum(u - 0.8, 0)),
    "category": lambda u: Variable(np.array([2.0, 0, 3, 1])[np.digitize(u, [-1, 0, 1])], "category"),
    "angle": lambda u: Variable(u % (2 * np.pi), "angle"),
}


def cells(feature, scores, labels=LABELS, groups=None, covariates=()):
    design = Design(np.asarray(labels), groups, covariates)
    feature = feature if isinstance(feature, Variable) else Variable(np.asarray(feature, float))
    return Cells(FeatureBasis(design, feature), Scores(design, np.atleast_2d(scores).astype(float)))


def outcome(name, *arguments, **options):
    return run_tests(cells(*arguments, **options), [name])[0][name]


def normal_scores(values, labels):
    parts = [values[labels == label] for label in np.unique(labels)]
    return np.concatenate([stats.norm.ppf((stats.rankdata(part) - 0.5) / len(part)) for part in parts])


@pytest.mark.parametrize("name", TESTS)
class TestConformance:
    @pytest.mark.parametrize("scale", SCALES)
    def test_finds_use_and_ignores_what_the_label_explains(self, name, scale):
        u, noise = np.random.default_rng(0).normal(size=(2, len(LABELS)))
        p = outcome(name, SCALES[scale](u + 0.7 * LABELS), [0.3 * noise + u + LABELS, noise + 3 * LABELS]).p_value
        assert p[0] < 0.02
        assert 0.001 < p[1] <= 1

    @pytest.mark.parametrize("setting", ["plain", "grouped", "adjusted"])
    def test_keeps_its_error_rate(self, name, setting):
        rng = np.random.default_rng(1)
        groups = rng.permutation(len(LABELS)) // 10 if setting == "grouped" else np.arange(len(LABELS))
        z = rng.normal(size=len(LABELS))
        covariates = [Variable(z)] if setting == "adjusted" else []

        def draw(count):
            own, shared = rng.normal(size=(2, count, len(LABELS)))
            return 0.5 * own + shared[:, groups] + LABELS + (z + z**2 if covariates else 0)

        count = 8 if name == "fcit" else 100
        options = {"groups": groups, "covariates": covariates}
        p = np.concatenate(
            [outcome(name, scale(draw(1)[0]), draw(count), **options).p_value for scale in SCALES.values()]
        )
        assert (p <= 0.05).sum() <= stats.binom.ppf(0.995, len(p), 0.05)

    def test_depends_on_neither_the_rows_order_nor_the_scales(self, name):
        rng = np.random.default_rng(2)
        x, noise = rng.normal(size=(2, len(LABELS))).round(1)
        score = noise + 0.1 * x
        order = np.lexsort((rng.random(len(LABELS)), LABELS))
        first, second = outcome(name, x, score), outcome(name, np.exp(x)[order], (score**3)[order])
        assert second.p_value == pytest.approx(first.p_value, rel=1e-8)
        assert second.statistic == pytest.approx(first.statistic, rel=1e-8)


TINY = np.repeat([0, 1], [4, 5])
TINY_X = np.array([0.3, 1.2, 1.2, 2.0, 0.1, 0.9, 0.4, 3.0, 2.2])
TINY_P = np.array([0.1, 0.4, 0.3, 0.35, 0.6, 0.5, 0.7, 0.9, 0.8])
ARRANGEMENTS = np.array([a + b for a in itertools.permutations(range(4)) for b in itertools.permutations(range(4, 9))])


def test_pc_equals_exact_enumeration():
    a, b = normal_scores(TINY_X, TINY), normal_scores(TINY_P, TINY)
    a -= np.where(TINY, a[4:].mean(), a[:4].mean())
    sums = np.abs(b[ARRANGEMENTS] @ a)
    assert outcome("pc", TINY_X, TINY_P, TINY).p_value == pytest.approx(np.mean(sums >= sums[0] - 1e-9))


def test_cmi_equals_exact_enumeration():
    x, p = TINY_X > 1, np.where(TINY, 0.65, 0.32) < TINY_P

    def g(p):
        counts = [stats.contingency.crosstab(x[label == TINY], p[label == TINY]).count for label in (0, 1)]
        return sum(stats.chi2_contingency(table, False, "log-likelihood").statistic for table in counts)

    patterns, repeats = np.unique(p[ARRANGEMENTS], axis=0, return_counts=True)
    expected = repeats[[g(pattern) >= g(p) - 1e-9 for pattern in patterns]].sum() / len(ARRANGEMENTS)
    assert outcome("cmi", x, p, TINY).p_value == pytest.approx(expected)


@pytest.mark.parametrize("name", [name for name, test in TESTS.items() if test.closed_form])
def test_on_tiny_tables_p_is_the_share_of_arrangements_that_are_as_extreme(name):
    labels, x = np.repeat([0, 1], [3, 4]), TINY_X[:7]
    rows = [a + b for a in itertools.permutations(range(3)) for b in itertools.permutations(range(3, 7))]
    p = outcome(name, x, TINY_P[rows], labels).p_value
    assert p == pytest.approx((p[:, None] >= p - 1e-12).mean(axis=1))
    assert len(np.unique(p)) > 2


def test_the_cumulants_are_those_of_every_arrangement():
    products = cells(TINY_X, TINY_P, TINY).products
    a, b = products.feature.shape_terms[..., 1], products.scores.shape_terms[..., 1]
    sums = products.scores.flat[1][ARRANGEMENTS] @ products.feature.flat[1]
    fourth = a[2] @ b[2] - 6 * np.sum((a[0] * b[0]) ** 2 / (np.array([4, 5]) + 1))
    expected = [np.mean(sums**2), np.mean(sums**3), np.mean(sums**4) - 3 * np.mean(sums**2) ** 2]
    assert [a[0] @ b[0], a[1] @ b[1], fourth] == pytest.approx(expected)


@pytest.mark.parametrize(("ones", "overlap"), [(10, 3), (10, 5), (30, 6), (30, 9), (200, 22)])
def test_the_tail_on_sparse_data_is_near_fishers_exact_test_and_not_below(ones, overlap):
    x, p = np.arange(1000) < ones, np.roll(np.arange(1000) < 40, ones - overlap)
    exact = 2 * stats.hypergeom.sf(overlap - 1, 1000, 40, ones)
    assert 0.9 * exact < outcome("pc", x, p, np.zeros(1000, int)).p_value[0] < 8 * exact


def test_the_quadratic_tail_is_near_simulation():
    weights = 0.6 ** np.arange(12)
    draws = np.random.default_rng(0).chisquare(1, (400_000, 12)) @ weights
    powers = np.array([[np.sum(weights**power)] for power in range(1, 5)])
    for level in (0.05, 0.001):
        assert quadratic_tail(np.quantile(draws, [1 - level]), powers) == pytest.approx(level, rel=0.15)


@pytest.fixture
def sample():
    x, noise = np.random.default_rng(3).normal(size=(2, len(LABELS)))
    return x + LABELS, noise + 0.1 * x + 0.2 * x**2 + LABELS


def test_pc_agrees_with_causal_learn(sample):
    from causallearn.utils.cit import CIT

    data = np.column_stack([*(normal_scores(values, LABELS) for values in sample), LABELS == 1, LABELS == 2])
    ours = outcome("pc", *sample)
    theirs = CIT(data, "fisherz")(0, 1, [2, 3])
    assert two_sided(np.arctanh(ours.statistic) * np.sqrt(len(LABELS) - 5)) == pytest.approx(theirs)
    assert ours.p_value == pytest.approx(theirs, rel=0.1)


def test_cmi_agrees_with_causal_learn(sample):
    from causallearn.utils.cit import CIT

    x, p = (np.digitize(values - LABELS, [-0.5, 0.5]) for values in sample)
    g = 2 * len(LABELS) * cmi.information(Design(LABELS), x, p[None])
    assert outcome("cmi", x, p).statistic == pytest.approx(g / 2 / len(LABELS))
    assert stats.chi2.sf(g, 3 * 2 * 2) == pytest.approx(CIT(np.column_stack([x, p, LABELS]), "gsq")(0, 1, [2]))


def test_hsic_agrees_with_causal_learn_on_full_kernel_matrices(sample):
    from causallearn.utils.KCI.KCI import KCI_UInd

    one_label = np.zeros(len(LABELS), int)
    x, p = (normal_scores(values, one_label) for values in sample)
    widths = ((x, hsic.FEATURE_WIDTH), (p, hsic.SCORE_WIDTH))
    kernels = [np.exp(-(np.subtract.outer(values, values) ** 2) / (2 * width**2)) for values, width in widths]
    theirs = KCI_UInd().HSIC_V_statistic(*kernels)[0] / len(x) ** 2
    assert outcome("hsic", *sample, one_label).statistic == pytest.approx(theirs, rel=0.02)


def test_a_clear_effect_in_a_small_table_goes_below_the_shuffles_floor():
    x = np.arange(36.0)
    assert run_tests(cells(x, x, np.zeros(36, int)), ["pc", "hsic"])[1] < 1e-6


@given(st.lists(st.integers(0, 5), min_size=4, max_size=30), st.data())
def test_ranks_are_midranks_within_each_span(values, data):
    cut = data.draw(st.integers(1, len(values) - 1))
    ranks = Ranks(np.array([values], float), [slice(0, cut), slice(cut, len(values))]).uniform[0]
    expected = [(stats.rankdata(part) - 0.5) / len(part) for part in (values[:cut], values[cut:])]
    assert ranks == pytest.approx(np.concatenate(expected))


@given(st.lists(st.integers(0, 3), min_size=2, max_size=40))
def test_the_excess_completes_the_squared_cluster_sums(groups):
    a, b = np.random.default_rng(0).normal(size=(2, 1, len(groups)))
    clusters = GroupBlocks(np.array(groups), [slice(0, len(groups))])
    expected = np.sum(np.bincount(groups, (a * b)[0]) ** 2)
    assert clusters.excess(clusters.pack(a), clusters.pack(b)).item() + np.sum((a * b) ** 2) == pytest.approx(expected)
    assert np.sum(clusters.sums(a * b) ** 2) == pytest.approx(expected)


@given(st.floats(-40, 40), st.floats(-30, 30), st.floats(-3, 1000), st.floats(0, 5))
def test_calibration_never_strengthens_or_turns_a_deviate(z, skew, kurtosis, step):
    result = calibrated(*(np.array([value]) for value in (z, skew, kurtosis, step))).item()
    assert abs(result) <= abs(z)
    assert result * z >= 0
