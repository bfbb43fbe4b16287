"""Two experiments on tables, each with a classifier for each of two features."""

import numpy as np
import pandas as pd
from scipy.special import expit

from featureuse._base.progress import silent
from featureuse.experiments.results import TableReplication
from featureuse.experiments.setup import Setup
from featureuse.usage.answer import answer, unconditional
from featureuse.usage.question import Question, Rules

# Table 4.2: pounds, and seconds for 40 yards, at the NFL Combine.
LINEMEN = [
    (315, 5.08),
    (299, 5.5),
    (306, 4.98),
    (324, 5.22),
    (320, 5.24),
    (320, 5.15),
    (308, 5.1),
    (302, 5.18),
    (323, 5.28),
    (315, 5.22),
]
RECEIVERS = [
    (182, 4.44),
    (235, 4.33),
    (215, 4.43),
    (199, 4.46),
    (192, 4.25),
    (181, 4.42),
    (215, 4.59),
    (201, 4.48),
    (190, 4.39),
    (197, 4.42),
]


def beside_published(
    setup: Setup, table: pd.DataFrame, published: dict[tuple[str, str], str], label_kind: str = "category"
) -> pd.DataFrame:
    """`published` has the conditional test's result for each classifier and feature. The table has a `label`."""
    scores, features = (list(dict.fromkeys(names)) for names in zip(*published, strict=True))
    question = Question.checked(table, "label", scores, features, None, {"label": label_kind}, ())
    rules = Rules.checked(None, "combined", 0.01, "none", setup.seed)
    verdicts = answer(question, rules, silent).verdicts
    return pd.DataFrame(
        {
            "Classifier": verdicts["prediction"],
            "Feature": verdicts["feature"],
            "Plain test": unconditional(question, rules, silent).verdicts["verdict"],
            "Our verdict": verdicts["verdict"],
            "Strength": verdicts["strength"],
            "p": verdicts["p_value"].map("{:.2g}".format, na_action="ignore"),
            "Published": [published[cell] for cell in zip(verdicts["prediction"], verdicts["feature"], strict=True)],
        }
    )


def _one_each(setup: Setup, table: pd.DataFrame, logits: pd.DataFrame, unused: tuple[float, float]) -> TableReplication:

    published = {
        (f"reads {own}", other): "used (p < 0.001)" if own == other else f"not used (p = {p})"
        for own, p in zip(logits, unused, strict=True)
        for other in logits
    }
    verdicts = beside_published(setup, table.join(expit(logits).add_prefix("reads ")), published)
    return TableReplication(published=verdicts, data=table)


def two_features(setup: Setup) -> TableReplication:
    label = np.arange(200) % 2
    inputs = pd.DataFrame(np.random.default_rng(setup.seed).normal(label[:, None], 0.1, (200, 2)), columns=["i1", "i2"])
    return _one_each(setup, inputs.assign(label=label), inputs - 0.5, (0.987, 0.987))


def football(setup: Setup) -> TableReplication:
    players = pd.DataFrame(LINEMEN + RECEIVERS, columns=["weight", "sprint time"], dtype=float)
    table = players.assign(label=["tackle or centre"] * len(LINEMEN) + ["receiver"] * len(RECEIVERS))
    return _one_each(setup, table, (players - players.mean()) / players.std(), (0.903, 0.915))
