"""Two experiments on tables, each with a classifier for each of two features."""

import numpy as np
import pandas as pd
from scipy.special import expit

from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block
from featureuse.study.analyses.options import Experiment
from featureuse.study.analyses.task import Task
from featureuse.usage.audit import audit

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
    task: Task, table: pd.DataFrame, published: dict[tuple[str, str], str], label_kind: str = "category"
) -> list[Block]:
    """`published` has the conditional test's result for each classifier and feature. The table has a `label`."""
    scores, features = (list(dict.fromkeys(names)) for names in zip(*published, strict=True))
    result = audit(
        table,
        label="label",
        predictions=scores,
        features=features,
        kinds={"label": label_kind},
        correction="none",
        seed=task.seed,
    )
    verdicts = result.verdicts
    shown = pd.DataFrame(
        {
            "Classifier": verdicts["prediction"],
            "Feature": verdicts["feature"],
            "Plain test": result.unconditional().verdicts["verdict"],
            "Our verdict": verdicts["verdict"],
            "Strength": verdicts["strength"],
            "p": verdicts["p_value"].map("{:.2g}".format, na_action="ignore"),
            "Published": [published[cell] for cell in zip(verdicts["prediction"], verdicts["feature"], strict=True)],
        }
    )
    agreeing = ((shown["Our verdict"] == "used") == shown["Published"].str.startswith("used")).sum()
    return [
        blocks.finding(
            f"{agreeing} of {len(shown)} verdicts agree with the published ones. Given the label, "
            f"{(shown['Our verdict'] == 'used').sum()} "
            f"cells are used; a plain test, which ignores it, flags {(shown['Plain test'] == 'used').sum()}."
        ),
        blocks.table("published", shown),
    ]


def _one_each(task: Task, table: pd.DataFrame, logits: pd.DataFrame, unused: tuple[float, float]) -> list[Block]:
    first, second = logits.columns
    published = {
        (f"reads {own}", other): "used (p < 0.001)" if own == other else f"not used (p = {p})"
        for own, p in zip(logits, unused, strict=True)
        for other in logits
    }
    figure = charts.curves(table, first, second, "label", joined=False)
    return [
        *beside_published(task, table.join(expit(logits).add_prefix("reads ")), published),
        blocks.chart("The data", figure),
    ]


def two_features(task: Task, _: Experiment) -> list[Block]:
    label = np.arange(200) % 2
    inputs = pd.DataFrame(np.random.default_rng(task.seed).normal(label[:, None], 0.1, (200, 2)), columns=["i1", "i2"])
    return _one_each(task, inputs.assign(label=label), inputs - 0.5, (0.987, 0.987))


def football(task: Task, _: Experiment) -> list[Block]:
    players = pd.DataFrame(LINEMEN + RECEIVERS, columns=["weight", "sprint time"], dtype=float)
    table = players.assign(label=["tackle or centre"] * len(LINEMEN) + ["receiver"] * len(RECEIVERS))
    return _one_each(task, table, (players - players.mean()) / players.std(), (0.903, 0.915))
