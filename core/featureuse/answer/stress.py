"""What a study's stress tests say of each model, together."""

from dataclasses import dataclass
from functools import lru_cache

import pandas as pd

from featureuse.analyses.confirming.edit_choice import edits_of
from featureuse.analyses.confirming.stress_test import RATES, StressResult
from featureuse.analyses.confirming.stress_wording import by_edit
from featureuse.evaluation.stopping import BEYOND, WITHIN
from featureuse.explain.edits import removes
from featureuse.runner.records import Record, records
from featureuse.study.snapshot import Snapshot

CONFIRMED, CLEARED, UNSETTLED, IMPOSSIBLE = "confirmed", "cleared", "undecided", "not possible"


@dataclass(frozen=True, eq=False)
class Stress:
    results: list[StressResult]  # the latest first
    rates: pd.DataFrame  # with `source`, its place among the results

    def of(self, model: str, decision: str) -> pd.DataFrame:
        return self.rates[(self.rates["model"] == model) & (self.rates["decision"] == decision)]


@lru_cache(maxsize=4)
def stress_records(state: Snapshot) -> list[Record]:
    return records(state, "stress_test")[::-1]


def stress_of(state: Snapshot, *, unfinished: bool = False) -> Stress:
    """Where two tests tried one edit on one model, the later counts."""
    found = (record.result or (record.so_far if unfinished else None) for record in stress_records(state))
    results = [result for result in found if isinstance(result, StressResult) and len(result.rates)]
    parts = [result.rates.assign(source=place) for place, result in enumerate(results)]
    rates = pd.concat(parts or [pd.DataFrame(columns=[*RATES, "source"])], ignore_index=True)
    return Stress(results, rates[rates["source"] == rates.groupby(["model", "edit", "how"])["source"].transform("min")])


def about_feature(state: Snapshot, rates: pd.DataFrame, feature: str) -> str | None:
    """What edits have shown of it, from one model's rates at one decision. None where none was tried yet."""
    if (own := rates[rates["edit"] == feature]).empty:
        edits = edits_of(state.settings.feature(feature), state.dataset.modality) if state.settings.data.images else []
        # Two measures of one thing share an edit, which is named after the first.
        own = rates[rates["how"].isin([edit.name for edit in edits if hasattr(edit, "moves")])]
        if own.empty:
            return None if edits else IMPOSSIBLE
    tried = by_edit(own)
    if (tried["evidence"] == BEYOND).any():
        return CONFIRMED
    # Painting a shortcut out can lose nothing, and only win back what it cost.
    return CLEARED if set(tried["evidence"][~tried["how"].map(removes)]) == {WITHIN} else UNSETTLED
