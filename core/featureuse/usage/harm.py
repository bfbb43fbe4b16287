"""What a feature costs the people classified: the gaps in sensitivity and specificity between its levels."""

import numpy as np
import pandas as pd

from featureuse._base.arrays import Floats, Ints
from featureuse._base.errors import InputError
from featureuse.data.names import Names
from featureuse.evaluation.decision import Calls
from featureuse.evaluation.rates import Rates
from featureuse.usage.levels import Levels, named_levels
from featureuse.usage.question import Question

FEWEST_CASES = 20  # independent ones. With fewer, a rate is known to no better than 20 points either way
MEASURES = {"sensitivity": ("positives", "true_positives"), "specificity": ("negatives", "true_negatives")}
GAPS = ["feature", "measure", "lowest", "highest", "lowest_rate", "highest_rate", "gap", "gap_low", "gap_high"]
GAPS += ["too_few", "threshold"]


def rates_by_level(calls: Calls, groups: Ints | None, codes: Ints, levels: int) -> dict[str, Rates]:
    """By measure. A row whose code is negative is left out."""
    groups = np.arange(len(codes)) if groups is None else groups
    counted = {measure: calls.counted(measure) & (codes >= 0) for measure in MEASURES}
    return {
        measure: Rates.of(calls.correct[rows], groups[rows], codes[rows], levels) for measure, rows in counted.items()
    }


def overall_rates(calls: Calls, groups: Ints | None) -> dict[str, Rates]:
    return rates_by_level(calls, groups, np.zeros(len(calls.scores), np.intp), 1)


def as_columns(rates: dict[str, Rates]) -> dict[str, Floats | Ints]:
    columns: dict[str, Floats | Ints] = {}
    for measure, (cases, hits) in MEASURES.items():
        found = rates[measure]
        low, high = (np.where(found.counts > 0, end, np.nan) for end in found.interval())
        columns |= {cases: found.counts, hits: found.hits, measure: found.value}
        columns |= {f"{measure}_low": low, f"{measure}_high": high}
    return columns


def _by_feature(question: Question, calls: Calls, feature: str, names: Names) -> tuple[dict[str, Rates], Levels] | None:
    column = question.features[feature]
    if not (chosen := ~np.isnan(calls.scores) & ~np.isnan(column.values)).any():
        return None
    levels, codes = named_levels(column, column.values[chosen], names.wording(feature)), np.full(len(chosen), -1)
    codes[chosen] = levels.codes
    return rates_by_level(calls, question.groups, codes, len(levels.names)), levels


def impact(question: Question, calls: Calls, feature: str, names: Names) -> pd.DataFrame:
    """Counts and rates at each level."""
    if (found := _by_feature(question, calls, feature, names)) is None:
        raise InputError(f"No row has both the score and '{feature}'.")
    return pd.DataFrame({"level": found[1].names, **as_columns(found[0]), "threshold": calls.threshold})


def gaps(question: Question, calls: Calls, names: Names) -> pd.DataFrame:
    """`GAPS`, for each feature and both measures. `lowest` and `highest` say where, in words."""
    rows = []
    for feature in question.features:
        if (found := _by_feature(question, calls, feature, names)) is None:
            continue
        phrases = np.array(found[1].phrases, object)[found[1].meaningful]
        for measure, every_level in found[0].items():
            rates = every_level[found[1].meaningful]
            expected = rates.counts * rates.hits.sum() / max(rates.counts.sum(), 1)
            worrying_first = np.argsort((rates.hits - expected) / np.sqrt(rates.counts.clip(min=1)), kind="stable")
            thin = [level for level in worrying_first if rates.effective[level] < FEWEST_CASES]
            too_few = tuple((phrases[level], int(rates.counts[level])) for level in thin)
            rows.append([feature, measure, *_largest_gap(rates, phrases), too_few, calls.threshold])
    table = pd.DataFrame(rows, columns=GAPS)
    # A decision that is useless for everyone has no gap, which is no good news.
    return table.assign(gap_high=np.nan) if calls.flaw else table


def _largest_gap(rates: Rates, phrases: np.ndarray) -> list[object]:
    """The bounds of all pairs of levels hold together, so the largest hold for the largest gap, whichever pair has it.

    A thin level counts in them like any other. It is named only where its gap is sure, or no others can be.
    """
    if (rates.counts > 0).sum() < 2:
        return ["", "", *[np.nan] * 5]
    (least, most), rate = rates.differences(), rates.value
    named = rates.effective >= FEWEST_CASES
    named = named if named.sum() >= 2 or least.max() > 0 else rates.counts > 0
    if least.max() > 0:
        named[list(np.unravel_index(least.argmax(), least.shape))] = True
    candidates = np.flatnonzero(named)
    worst, best = candidates[rate[named].argmin()], candidates[::-1][rate[named][::-1].argmax()]
    gap = rate[best] - rate[worst]
    return [phrases[worst], phrases[best], rate[worst], rate[best], gap, least.max(), min(most.max(), 1)]


def as_public(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(too_few=["; ".join(f"{count} {where}" for where, count in thin) for thin in table["too_few"]])
