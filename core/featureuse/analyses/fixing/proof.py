"""Whether a fix is shown to have worked. Nothing is called fixed for lack of evidence."""

from dataclasses import asdict, dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from featureuse._base.arrays import Ints
from featureuse.evaluation.criteria import UNDECIDED
from featureuse.evaluation.decision import Calls, Rule
from featureuse.evaluation.rates import ALPHA, Rates, auc
from featureuse.evaluation.stopping import BEYOND, WITHIN, look
from featureuse.explain.edits import removes

Outcome = Literal["fixed", "partly fixed", "not fixed", "undecided"]
RESAMPLES, FEWEST_A_SIDE = 400, 10  # with fewer patients, resampling shows too little of the error
AUC_A_POINT = 0.5  # near an AUC of 0.9, losing 5 points of sensitivity everywhere costs about 0.025
TRIAL = ["edit", "how", "strength"]


@dataclass(frozen=True)
class Proof:
    remaining: str  # the effect that is left, against the margin
    reduced: bool  # it is shown to be smaller than it was
    unedited: str  # the loss on images that no edit or shortcut touches, against its margin

    @property
    def outcome(self) -> Outcome:
        if self.unedited == BEYOND:
            return "not fixed"
        if self.remaining == self.unedited == WITHIN:
            return "fixed"
        if self.reduced:
            return "partly fixed"
        return "not fixed" if self.remaining == BEYOND else "undecided"


def worst(evidence: pd.Series | list[str]) -> str:
    found = set(evidence)
    return BEYOND if BEYOND in found else WITHIN if found == {WITHIN} else UNDECIDED


def edit_effects(each: pd.DataFrame, scores: pd.DataFrame, rule: Rule, groups: Ints, margin: float) -> pd.DataFrame:
    """A row per edit, strength and measure. `each` has the `row` and the trial of each of one model's `scores`."""
    each = each.assign(called=rule.score(scores) >= rule.threshold, top=scores.to_numpy().argmax(axis=1))
    each = each[~each["harmless"] & scores.notna().all(axis=1).to_numpy()]
    unedited = each[each["strength"] == 0].drop_duplicates("row").set_index("row")
    is_case, rows = rule.model.labels.are(rule.positive), []
    trials = each[(each["strength"] != 0) & each["row"].isin(unedited.index)].groupby(TRIAL, sort=False)
    for trial, part in trials:
        before, places = unedited.loc[part["row"]], part["row"].to_numpy()
        turned = before["top"].to_numpy() != part["top"].to_numpy()
        flipped = Rates.of(turned, groups[places], np.zeros(len(places), np.intp), 1)
        top = dict(
            zip(["top_flipped", "top_low", "top_high"], np.ravel([flipped.value, *flipped.interval()]), strict=True)
        )
        for measure, side in (("sensitivity", is_case[places]), ("specificity", ~is_case[places])):
            right = [
                called.to_numpy()[side] == (measure == "sensitivity") for called in (before["called"], part["called"])
            ]
            found, back = (
                look(first, second, groups[places][side], margin, part=1, checks=2 * trials.ngroups)
                for first, second in (right, right[::-1])
            )
            if removes(trial[1]):  # what it gains then is what the real feature costs
                found = replace(found, evidence=worst([found.evidence, back.evidence]))
            rows.append(dict(zip(TRIAL, trial, strict=True)) | {"measure": measure} | asdict(found) | top)
    return pd.DataFrame(rows)


def is_reduced(effects: pd.DataFrame) -> bool:
    """Whether the largest loss of the original lies wholly under the new model's interval for the same."""
    before, after = (effects[effects["Model"] == side].set_index([*TRIAL, "measure"]) for side in ("Before", "After"))
    largest = before["high"].idxmin()
    return bool(after["low"].get(largest, np.nan) > before["high"][largest])


def auc_change(before: Calls, after: Calls, groups: Ints) -> tuple[float, float, float]:
    """With its 95% interval, from resampling the patients. It needs no threshold, which a shortcut distorts."""
    members, rng = list(pd.Series(groups).groupby(groups).indices.values()), np.random.default_rng(0)

    def change(rows: Ints | slice) -> float:
        return auc(after.scores[rows], after.is_case[rows]) - auc(before.scores[rows], before.is_case[rows])

    if min(len(np.unique(groups[side])) for side in (before.is_case, ~before.is_case)) < FEWEST_A_SIDE:
        return change(slice(None)), np.nan, np.nan
    drawn = rng.integers(len(members), size=(RESAMPLES, len(members)))
    changes = [change(np.concatenate([members[place] for place in places])) for places in drawn]
    low, high = np.nanquantile(changes, [ALPHA / 2, 1 - ALPHA / 2])
    return change(slice(None)), low, high


def against_margin(low: float, high: float, margin: float) -> str:
    return WITHIN if low >= -margin else BEYOND if high < -margin else UNDECIDED
