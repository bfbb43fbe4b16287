"""Tables with a known answer. Each generator returns the table and the arguments that audit it.

Every table has the columns `label`, `x` (the feature) and `p` (the score). Some carry `attrs["oracle"]`: the z-value
of the best linear test, which is told the true scales, curves and covariance.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

SHARES = np.array([0.67, 0.11, 0.11, 0.05, 0.033, 0.015, 0.012])
GROUPED = {"group": "patient"}
ADJUSTED = {"adjust_for": ["z"]}

Make = Callable[[np.random.Generator], tuple[pd.DataFrame, dict[str, Any]]]


def classes(rng, n):
    return rng.choice(len(SHARES), n, p=SHARES)


def frame(label, x, noise, **columns):
    """Shift and scale both columns by label, so that they are strongly related without conditioning."""
    if np.issubdtype(np.asarray(x).dtype, np.floating):
        x = np.sin(3.0 * label) * 1.5 + (1 + 0.4 * np.cos(2.0 * label)) * x
    p = expit(2.5 * np.sin(3.0 * label) - 2 + (1.8 + 0.5 * np.cos(label)) * noise)
    return pd.DataFrame({"label": label, "x": x, "p": p, **columns})


def patients(rng, sizes, n):
    return np.repeat(np.arange(n), rng.choice(sizes, n))[:n]


def clustered(rng, patient, likeness):
    """Standard normal values that correlate by `likeness` within a patient."""
    shared = rng.normal(size=patient.max() + 1)[patient]
    return np.sqrt(likeness) * shared + np.sqrt(1 - likeness) * rng.normal(size=len(patient))


def plain(shape=lambda u: 0, n=1000, code=lambda u: u):
    def make(rng):
        u, noise = rng.normal(size=(2, n))
        return frame(classes(rng, n), code(u), noise + shape(u)), {}

    return make


def grouped(sizes, likeness, *, n=1000, spanning=False, slope=0.0, score_likeness=None, code=lambda u: u):
    def make(rng):
        patient = patients(rng, sizes, n)
        label = classes(rng, n) if spanning else classes(rng, n)[patient]
        u = clustered(rng, patient, likeness)
        alike = likeness if score_likeness is None else score_likeness
        score = clustered(rng, patient, alike) + slope * u
        table = frame(label, code(u), score, patient=patient)
        weights = u - (alike * np.bincount(patient, u) / (1 + alike * (np.bincount(patient) - 1)))[patient]
        table.attrs["oracle"] = weights @ score / np.sqrt((1 - alike) * (weights @ u))
        return table, GROUPED

    return make


def adjusted(curve, *, n=1000, effect=lambda e: 0, code=lambda x: x, spread=lambda z: 1, sizes=None):
    def make(rng):
        patient = patients(rng, sizes or [1], n)
        z, e, noise = (clustered(rng, patient, 0.6) for _ in range(3))
        x, score = curve(z) + spread(z) * e, curve(z) + spread(z) * noise + effect(e)
        table = frame(classes(rng, n), code(x), score, z=np.exp(z), patient=patient)
        table.attrs["oracle"] = e @ (noise + effect(e)) / np.sqrt(e @ e)
        return table, ADJUSTED | (GROUPED if sizes else {})

    return make


def continuous_target(slope=0.0):
    def make(rng):
        y, e, noise = rng.normal(size=(3, 1000))
        x, p = np.sin(2 * y) + y + e, y + 0.3 * (1 + np.abs(y)) * (noise + slope * e)
        table = pd.DataFrame({"label": 50 + 10 * y, "x": x, "p": p})
        table.attrs["oracle"] = e @ (noise + slope * e) / np.sqrt(e @ e)
        return table, {}

    return make


def tiny_classes(rng):
    label = np.repeat(np.arange(60), rng.integers(1, 6, 60))
    return frame(label, rng.normal(size=len(label)), rng.normal(size=len(label))), {}


def small(n):
    return lambda rng: (frame(rng.integers(2, size=n), rng.integers(2, size=n), rng.normal(size=n)), {})


def sparse(feature_share, score_share, n=1000, sizes=None):
    """Both columns are 0/1, with rare ones."""

    def make(rng):
        patient = patients(rng, sizes or [1], n)
        label = classes(rng, n)[patient]
        x, p = (rng.random((2, n))[:, patient] < np.array([[feature_share], [score_share]]) * (1 + label % 2)) * 1
        return pd.DataFrame({"label": label, "x": x, "p": p, "patient": patient}), GROUPED if sizes else {}

    return make


def heavy_ties(rng):
    table, _ = plain()(rng)
    return table.assign(x=table.x.clip(lower=1.5).round(1), p=table.p.round(1)), {}


def categories(rng):
    label = classes(rng, 1000)
    site = np.minimum(rng.geometric(0.25, 1000) + label, 15)
    return frame(label, np.char.add("site ", site.astype(str)), rng.normal(size=1000)), {}


def angles(rng):
    label = classes(rng, 1000)
    table = frame(label, label, rng.normal(size=1000))
    return table.assign(x=np.degrees(rng.vonmises(label, 1.0)) % 360), {"kinds": {"x": "angle"}}


def findings(count):
    def make(rng):
        present = (rng.random((1000, count)) < expit(rng.normal(size=(1000, 1)) - 1.2)) * 1
        weights = np.cos(np.arange(count))
        x, score = present @ weights + rng.normal(size=(2, 1000))
        names = [f"finding {index}" for index in range(count)]
        table = pd.DataFrame(present, columns=names).assign(x=x, p=expit(score + 2 * present[:, 0]))
        return table, {"label": names}

    return make


def lesions_in_patients(rng):
    """The group is the patient; that several images show one lesion is not declared."""
    lesion = patients(rng, [1, 2, 4], 1000)
    patient = lesion // 3
    x, noise = (0.9 * clustered(rng, lesion, 0.95) + 0.4 * clustered(rng, patient, 1) for _ in range(2))
    return frame(classes(rng, 1000)[lesion], x, noise, patient=patient), GROUPED


def two_covariates(rng):
    z, w, e, noise = rng.normal(size=(4, 1000))
    both = z + w + 0.7 * z * w
    return frame(classes(rng, 1000), both + e, both + noise, z=z, w=w), {"adjust_for": ["z", "w"]}


def label_specific(slopes: Sequence[float]) -> Make:
    """A linear effect with a slope for each class."""

    def make(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
        label, (u, noise) = classes(rng, 1000), rng.normal(size=(2, 1000))
        return frame(label, u, noise + np.take(slopes, label) * u), {}

    return make


def spreading(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The feature changes how much the score varies, and not its mean."""
    u, noise = rng.normal(size=(2, 1000))
    return frame(classes(rng, 1000), u, noise * np.exp(0.13 * u)), {}


def rare_feature(shift: float) -> Make:
    """An area that is 0 in 95% of the rows. Having any shifts the score, whatever its size."""

    def make(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
        present = rng.random(1000) < 0.05
        table = frame(classes(rng, 1000), present, rng.normal(size=1000) + shift * present)
        return table.assign(x=present * rng.lognormal(table["label"] / 4)), {}

    return make


def three_grades(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
    table, options = plain()(rng)
    return table.assign(x=np.digitize(table["x"], [0, 1.5])), options


def _levels(u):
    return np.char.add("level ", np.digitize(u, [-1, -0.3, 0.3, 1]).astype(str))


IMAGES_A_LESION = [1] * 10 + [2] * 5 + [3] * 3 + [5] * 2

# Shaped like a dermoscopy audit: HAM10000's seven classes, and scores that saturate.
COMMON_NULLS = {
    "saturated scores": plain(),
    "rare feature": rare_feature(0),
    "three grades": three_grades,
    "repeated lesions": grouped(IMAGES_A_LESION, 0.92),
}
# Small enough that no test finds them always.
EFFECTS = {
    "linear": plain(lambda u: 0.13 * u),
    "U-shape": plain(lambda u: 0.13 * (u**2 - 1)),
    "spread": spreading,
    "opposite signs in the labels": label_specific([0.105] + [-0.21] * 6),
    "in one label only": label_specific([0, 0.5, 0, 0, 0, 0, 0]),
    "rare feature, used": rare_feature(0.7),
}

NULLS = COMMON_NULLS | {
    "tiny classes": tiny_classes,
    "30 rows": small(30),
    "60 rows": small(60),
    "heavy ties": heavy_ties,
    "sparse 0/1, both": sparse(0.02, 0.05),
    "sparse 0/1 by even 0/1": sparse(0.007, 0.4),
    "15 categories": categories,
    "angles": angles,
    "5 findings": findings(5),
    "14 findings": findings(14),
    "continuous target": continuous_target(),
    "patients span labels": grouped([1, 3, 8, 20], 0.7, spanning=True),
    "patient-level feature": grouped([2, 5, 10], 1.0, spanning=True, score_likeness=0.6),
    "25 patients": grouped([20], 0.6, n=500, spanning=True),
    "25 lesions": grouped([8], 0.95, n=200),
    "a few huge patients": grouped([1] * 60 + [2] * 30 + [120], 0.6, spanning=True),
    "lesions in patients": lesions_in_patients,
    "grouped, sparse 0/1": sparse(0.03, 0.05, sizes=[1, 2, 3, 8]),
    "grouped, rare feature": grouped([1, 2, 5], 0.9, code=lambda u: (u > 2) * 1),
    "grouped categories": grouped([5, 15], 0.7, spanning=True, code=_levels),
    "adjusted, linear": adjusted(lambda z: 2 * z),
    "adjusted, curved": adjusted(lambda z: z**2 + np.sin(3 * z)),
    "adjusted, uneven spread": adjusted(lambda z: z, spread=lambda z: np.exp(0.6 * z)),
    "adjusted, 0/1 feature": adjusted(lambda z: 1.5 * z, code=lambda x: (x > 2) * 1),
    "adjusted, two covariates": two_covariates,
    "adjusted and grouped": adjusted(lambda z: z + np.abs(z), sizes=[1, 3, 8]),
    "30,000 rows": plain(n=30_000),
}

SHAPES = {
    "no effect": plain(),
    "threshold": plain(lambda u: 0.33 * (u > 0.8)),
    "far threshold": plain(lambda u: 0.8 * (u > 2)),
    "bump": plain(lambda u: 0.45 * np.exp(-2 * (u - 0.5) ** 2)),
    "narrow bump": plain(lambda u: 0.6 * np.exp(-12 * (u + 0.3) ** 2)),
    "slow wave": plain(lambda u: 0.22 * np.sin(2 * u + 0.7)),
    "fast wave": plain(lambda u: 0.25 * np.sin(4.5 * u)),
}

CONDITIONED = {
    "repeated lesions": grouped([1, 1, 2, 3, 5], 0.9, slope=0.13),
    "within patients": grouped([5, 10], 0.0, score_likeness=0.9, spanning=True, slope=0.042),
    "patient-level effect": grouped([1, 3, 12], 1.0, score_likeness=0.7, slope=0.27),
    "adjusted": adjusted(lambda z: z + np.abs(z), effect=lambda e: 0.13 * e),
    "continuous target": continuous_target(0.13),
}

# For intervals and `detectable`: a slope and a number of rows give a generator.
SLOPED = {
    "continuous": lambda slope, n: plain(lambda u: slope * u, n),
    "0/1 feature": lambda slope, n: plain(lambda u: slope * (u > 0.5), n, lambda u: (u > 0.5) * 1),
    "rare feature": lambda slope, n: plain(lambda u: slope * (u > 1.9), n, lambda u: (u > 1.9) * 1),
    "repeated lesions": lambda slope, n: grouped([1, 1, 2, 3, 5], 0.9, n=n, slope=slope),
    "patient-level feature": lambda slope, n: grouped([1, 3, 12], 1.0, n=n, score_likeness=0.7, slope=slope),
    "patients span labels": lambda slope, n: grouped([3, 8], 0.5, n=n, spanning=True, slope=slope),
    "30 large groups": lambda slope, n: grouped([33], 0.1, n=n, spanning=True, slope=slope),
    "adjusted": lambda slope, n: adjusted(lambda z: 0.7 * z, n=n, effect=lambda e: slope * e),
}
CURVED = {
    "strong": lambda n: plain(lambda u: 1.5 * u, n),
    "U-shape": lambda n: plain(lambda u: u**2, n),
}


def null_matrix(rng, kind, columns, n=1000):
    """`columns` features x0, x1, ... and as many scores p0, p1, ..., all independent given the label."""
    patient = patients(rng, [1, 1, 2, 3, 5] if "grouped" in kind else [1], n)
    label = classes(rng, n)[patient]
    z = rng.normal(size=n)
    shared = z + np.abs(z) if "adjusted" in kind else 0
    u, v = np.array([clustered(rng, patient, 0.9) + shared for _ in range(2 * columns)]).reshape(2, columns, n)
    x, p = u + label, expit(2 * v + 2 * np.sin(3.0 * label))
    if "rare" in kind:
        x = (u > 1.65) * np.exp(u)
    if "0/1" in kind:
        x, p = (u > 2 - 0.1 * label) * 1, (v > 1.6 - 0.2 * label) * 1
    features = pd.DataFrame(x.T).add_prefix("x")
    scores = pd.DataFrame(p.T).add_prefix("p")
    table = pd.concat([pd.DataFrame({"label": label, "patient": patient, "z": z}), features, scores], axis=1)
    options = (GROUPED if "grouped" in kind else {}) | (ADJUSTED if "adjusted" in kind else {})
    return table, {"label": "label", "predictions": list(scores), "features": list(features), **options}
