"""From measurements to the two result tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from featureuse._base.arrays import Floats
from featureuse.data.scores import Score
from featureuse.usage import corrections, power
from featureuse.usage.matrix import Matrix
from featureuse.usage.question import Question, Rules

USED, NO_EVIDENCE, NOT_TESTABLE = "used", "no evidence", "not testable"


def tabulate(
    question: Question, rules: Rules, matrix: Matrix, notes: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    cells = {name: values.ravel() for name, values in matrix.cells.items()}
    per_test = {name: values.reshape(-1, len(rules.tests)) for name, values in matrix.tests.items()}
    testable = cells["obstacle"] == ""
    p = _rounded(cells["p_value"])
    p_adjusted = np.full(len(p), np.nan)
    p_adjusted[testable] = corrections.adjusted(p[testable], rules.correction)
    used = p_adjusted <= rules.alpha
    level = corrections.threshold(p[testable], rules.alpha, rules.correction)
    detectable = np.full(len(p), np.nan)
    unused = testable & ~used
    noise, dof, damping = (per_test[name][unused] for name in ("noise", "dof", "damping"))
    detectable[unused] = power.detectable(noise, dof, damping, level, rules)

    predictions, features = list(question.predictions), list(question.features)
    names = {
        "model": np.repeat([Score.of(name).model for name in predictions], len(features)),
        "prediction": pd.Index(predictions).repeat(len(features)),
        "feature": pd.Index(features * len(predictions)),
    }
    kinds = np.tile([column.kind for column in question.features.values()], len(predictions))
    kinds = np.where(cells["as_codes"], "category", kinds)
    strength = np.fmax(np.abs(cells["correlation"]), np.sqrt(cells["explained"]))
    least = np.fmax(cells["correlation_low"], -cells["correlation_high"])
    most = np.fmax(cells["correlation_high"], -cells["correlation_low"])
    verdicts = pd.DataFrame(
        {
            **names,
            "kind": kinds,
            "verdict": np.where(used, USED, np.where(testable, NO_EVIDENCE, NOT_TESTABLE)),
            "direction": np.where(used, _direction(cells, kinds), ""),
            "strength": strength,
            "strength_low": np.fmax(least, np.sqrt(cells["explained_low"])),
            "strength_high": np.fmax(most, np.sqrt(cells["explained_high"])),
            "p_value": p,
            "p_adjusted": p_adjusted,
            **{name: cells[name] for name in ("correlation", "correlation_low", "correlation_high", "explained")},
            "detectable": detectable,
            **{name: cells[name] for name in ("highest", "lowest", "gap", "n")},
            "missing": len(question.table) - cells["n"],
            "groups": cells["groups"],
            "note": [
                obstacle or " ".join(filter(None, [caution, *notes]))
                for obstacle, caution in zip(cells["obstacle"], cells["caution"], strict=True)
            ],
        }
    )
    tests = pd.DataFrame(
        {
            **{name: values.repeat(len(rules.tests)) for name, values in names.items()},
            "test": np.tile(rules.tests, len(p)),
            "statistic": per_test["statistic"].ravel(),
            "p_value": _rounded(per_test["p_value"].ravel()),
        }
    )
    return verdicts, tests


def _direction(cells: dict[str, np.ndarray], kinds: np.ndarray) -> np.ndarray:
    """A sign only where a steady rise or fall is most of the story, and no label clearly goes the other way."""
    r = cells["correlation"]
    steady = (cells["correlation_low"] * cells["correlation_high"] > 0) & (r**2 >= 0.3 * cells["explained"])
    steady &= ~cells["reversed"]
    signed = np.where(steady, np.where(r > 0, "positive", "negative"), "mixed")
    return np.where(kinds == "category", "by level", signed)


def _rounded(p: Floats) -> Floats:
    """Sums differ in their last bits with the order of rows and the shape of a product; p-values should not."""
    return np.array([float(f"{value:.6g}") for value in np.maximum(p, 1e-300).tolist()])
