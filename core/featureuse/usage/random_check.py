"""A check on the user's own data: features that are random by construction should hardly ever be called used."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import bdtr

from featureuse._base.errors import InputError
from featureuse._base.progress import Progress, silent
from featureuse.data.kinds import Column
from featureuse.usage.matrix import measure
from featureuse.usage.question import Question, Rules, group_codes

DRAWS = 500
DRAWS_AT_ONCE = 25
FALSE_FAILURES = 0.005  # how often a sound set-up may fail this check


def run(question: Question, rules: Rules, draws: int, progress: Progress) -> pd.DataFrame:
    if draws < 1:
        raise InputError(f"The check needs at least one draw, not {draws}.")
    columns = dict.fromkeys([*question.id_like, *([] if question.group is None else [question.group])])
    units = [("row", _row_ranks(question)), *((name, group_codes(question.table[name])) for name in columns)]
    predictions = list(question.predictions)
    rows = []
    for index, (name, codes) in enumerate(units):
        rng = np.random.default_rng([rules.seed, index])
        batches = []
        for start in range(0, draws, DRAWS_AT_ONCE):
            progress("Testing random features", index * draws + start, len(units) * draws)
            values = rng.normal(size=(min(DRAWS_AT_ONCE, draws - start), codes.max() + 1))
            features = {f"\0{draw}": Column("", "numeric", own[codes]) for draw, own in enumerate(values)}
            random = replace(question, features=features, unreadable={})
            batches.append(measure(random, rules, silent, sizes=False).cells["p_value"])
        p = np.hstack(batches)
        tested = ~np.isnan(p).all(axis=1)
        if not tested.any():
            raise InputError("No score can be tested, so there is nothing to check. See the notes of the verdicts.")
        alarms = (p <= rules.alpha).sum(axis=1)
        chance = bdtr(np.arange(draws + 1), draws, rules.alpha)
        limit = int(np.searchsorted(chance, 1 - FALSE_FAILURES / (len(units) * tested.sum())))
        worst = int(alarms.argmax())
        rows.append((name, predictions[worst], draws, alarms[worst] / draws, limit / draws, alarms[worst] <= limit))
    return pd.DataFrame(rows, columns=["drawn_per", "prediction", "draws", "false_alarm_rate", "limit", "passed"])


def summary(check: pd.DataFrame, alpha: float) -> str:
    worst = check.sort_values(["passed", "false_alarm_rate"], ascending=[True, False]).iloc[0]
    rate = f"{worst['false_alarm_rate']:.1%} of random features drawn per {worst['drawn_per']} were called used"
    if worst["passed"]:
        return f"The check passed: at worst, {rate}, which chance explains at an error rate of {alpha:.1%}."
    cure = "Do not trust these verdicts." if worst["drawn_per"] == "row" else f"Make '{worst['drawn_per']}' the group."
    return f"The check failed: {rate} for '{worst['prediction']}', where {alpha:.1%} is promised. {cure}"


def _row_ranks(question: Question) -> np.ndarray:
    """A number for each row that does not depend on the table's order."""
    keys = [*question.predictions.values(), question.labels.codes]
    return np.lexsort(keys if question.groups is None else [question.groups, *keys]).argsort()
