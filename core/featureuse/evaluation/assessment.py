"""Does it work, and for whom? A decision's measures in every subgroup, held against the user's floors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse.evaluation import criteria
from featureuse.evaluation.criteria import UNDECIDED
from featureuse.evaluation.decision import Calls
from featureuse.evaluation.measures import (
    RATES,
    Change,
    Logits,
    Measure,
    Normal,
    ObservedOverExpected,
    Patients,
    Restated,
    RestatedAlerts,
    Split,
)
from featureuse.evaluation.rates import Rates

CHANGES = {"sensitivity_change": "sensitivity", "specificity_change": "specificity"}
CALIBRATION_BINS = 10
# Against another model, a row stays as it was, or turns right or wrong.
GAINS, LOSSES = ((1,), (0, 1, 2)), ((2,), (0, 1, 2))


@dataclass(frozen=True, eq=False)
class Grouping:
    """Disjoint subgroups. A diagnosis holds only cases."""

    kind: Literal["all", "group", "crossed", "diagnosis"]
    codes: Ints  # -1 for a row in none of them
    names: Sequence[str]  # for a program: "sex=F & view=AP"
    titles: Sequence[str]  # for a chart: "Sex: F"
    phrases: Sequence[str]  # for a sentence: "where sex is F"
    parents: Sequence[tuple[str, ...]] = ()  # the names of the groups that each crosses


@dataclass(frozen=True, eq=False)
class Assessment:
    calls: Calls
    groups: Ints | None
    groupings: Sequence[Grouping]  # the first is all rows
    floors: Mapping[str, float] = field(default_factory=dict)
    probabilities: Floats | None = None
    prevalence: float | None = None  # the user's, at which the predictive values are restated
    against: Calls | None = None  # the version that it must be no worse than
    margin: float = 0.05
    noun: str = "group"  # what `groups` are, such as patients

    @cached_property
    def _rows(self) -> Ints:
        """Those with a score, patient by patient."""
        rows = np.flatnonzero(~np.isnan(self.calls.scores))
        return rows if self.groups is None else rows[self.groups[rows].argsort()]

    @cached_property
    def _splits(self) -> list[Split]:
        """Each has one subgroup more, for the rows in none."""
        groups = self._rows if self.groups is None else self.groups[self._rows]
        splits = []
        for grouping in self.groupings:
            codes, count = grouping.codes[self._rows], len(grouping.names)
            splits.append(Split(np.where(codes < 0, count, codes), count + 1, groups))
        return splits

    def _patients(self, outcomes: Ints) -> list[Patients]:
        return [split.patients(outcomes[self._rows]) for split in self._splits]

    @cached_property
    def _by_outcome(self) -> list[Patients]:
        return self._patients(2 * self.calls.is_case + (self.calls.scores >= self.calls.threshold))

    @cached_property
    def _counted(self) -> dict[str, Rates]:
        return {name: _joined([part.rate(cells) for part in self._by_outcome]) for name, cells in RATES.items()}

    @cached_property
    def _changes(self) -> dict[str, Change]:
        if (against := self.against) is None:
            return {}
        turned, changes = np.where(self.calls.correct == against.correct, 0, 1 + against.correct), {}
        for name, measure in CHANGES.items():
            parts = self._patients(np.where(against.counted(measure), turned, 3))
            changes[name] = Change(*(_joined([part.rate(cells) for part in parts]) for cells in (GAINS, LOSSES)))
        return changes

    @cached_property
    def measures(self) -> dict[str, Measure]:
        counted, pairs = self._counted, list(zip(self._splits, self._by_outcome, strict=True))
        scores, is_case = self.calls.scores[self._rows], self.calls.is_case[self._rows]
        by_score = scores.argsort()
        scores = scores[by_score]
        found: dict[str, Measure] = dict(counted)
        found["auc"] = _joined([split.auc(by_score, scores, is_case, patients) for split, patients in pairs])
        if self.probabilities is not None:
            probabilities = self.probabilities[self._rows]
            expected = np.concatenate([split.sums(probabilities)[:-1] for split in self._splits])
            expected = np.where(expected > 0, expected, np.nan) / counted["prevalence"].counts.clip(min=1)
            logits = Logits.of(probabilities, is_case)
            found["observed_over_expected"] = ObservedOverExpected(counted["prevalence"], expected)
            found["calibration_slope"] = _joined([split.slope(logits, patients) for split, patients in pairs])
        if self.prevalence is not None:
            found |= self._restated(self.prevalence)
        return found | self._changes

    def _restated(self, prevalence: float) -> dict[str, Measure]:
        """The odds of the condition change by one factor in every subgroup."""
        found, cleared = self._counted["sensitivity"], self._counted["specificity"]
        odds = np.where(found.counts * cleared.counts > 0, found.counts / cleared.counts.clip(min=1), np.nan)
        odds *= prevalence / (1 - prevalence) / odds[0]
        return {
            "ppv": Restated(found, cleared, odds),
            "npv": Restated(cleared, found, 1 / odds),
            "flagged": RestatedAlerts(found, cleared, odds / (1 + odds)),
            "assumed_prevalence": Normal(odds / (1 + odds), np.zeros(len(odds))),
        }

    @cached_property
    def subgroups(self) -> pd.DataFrame:
        rows = [
            (name, grouping.kind, title, phrase, parents)
            for grouping in self.groupings
            for name, title, phrase, parents in zip(
                grouping.names,
                grouping.titles,
                grouping.phrases,
                grouping.parents or [()] * len(grouping.names),
                strict=True,
            )
        ]
        return pd.DataFrame(rows, columns=["subgroup", "kind", "title", "phrase", "parents"])

    @property
    def limits(self) -> dict[str, float]:
        return {**self.floors, **dict.fromkeys(self._changes, -self.margin)}

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per subgroup and measure. `n` and `patients` count what that measure rests on."""
        kinds, parts = self.subgroups["kind"].to_numpy(), []
        shown = {name: (kinds != "diagnosis") | name.startswith("sensitivity") for name in self.measures}
        crossed = kinds == "crossed"
        searched = sum(
            (shown[name] & (self._basis(name).counts > 0) for name in self.limits), np.zeros(len(kinds), int)
        )
        alphas = criteria.failing_alphas(searched[~crossed].sum(), searched[crossed].sum())
        for name, measure in self.measures.items():
            basis, value, (low, high) = self._basis(name), measure.value, measure.interval()
            low, high = (np.where(np.isnan(value), np.nan, end) for end in (low, high))
            part = {"measure": np.full(len(kinds), name), "value": value, "low": low, "high": high}
            part |= {"n": basis.counts, "patients": basis.patients, "place": np.arange(len(kinds))}
            part["floor"] = np.full(len(kinds), floor := self.limits.get(name, np.nan))
            part["evidence"] = np.full(len(kinds), "")
            if name in self.limits:
                plain_high, crossed_high = (measure.interval(alpha)[1] for alpha in alphas)
                part["evidence"] = criteria.evidence(low, np.where(crossed, crossed_high, plain_high), floor)
            parts.append({column: values[shown[name]] for column, values in part.items()})
        table = pd.DataFrame({column: np.concatenate([part[column] for part in parts]) for column in parts[0]})
        table = table.sort_values("place", kind="stable", ignore_index=True).join(self.subgroups, on="place")
        return table.assign(needed=_needed(table, alphas[0]))

    def _basis(self, measure: str) -> Rates:
        if measure in self._changes:
            return self._changes[measure].gains
        restated = self.prevalence is not None and measure in ("ppv", "npv")
        return self._counted[measure if measure in RATES and not restated else "flagged"]

    @cached_property
    def checks(self) -> pd.DataFrame:
        return self.table[self.table["evidence"] != ""]

    @cached_property
    def outcome(self) -> str:
        return criteria.outcome_of(self.checks)

    @cached_property
    def overall(self) -> pd.DataFrame:
        """The rows of `table` for all rows, by measure."""
        return self.table[self.table["kind"] == "all"].set_index("measure", drop=False)

    def worst(self, measure: str) -> pd.DataFrame:
        """Its subgroups, the most surely low first. `clear` says that one is under all rows, allowing for the search.

        A crossed group is there only if it adds to what its two parts show, and comes `later` if either stands out.
        """
        if measure not in self._worst:
            self._worst[measure] = self._ranked(measure)
        return self._worst[measure]

    @cached_property
    def _worst(self) -> dict[str, pd.DataFrame]:
        return {}

    def _ranked(self, measure: str) -> pd.DataFrame:
        rows = self.table[(self.table["measure"] == measure) & (self.table["kind"] != "all")].dropna(subset="value")
        crossed = (rows["kind"] == "crossed").to_numpy()
        high, own = (
            self.measures[measure].interval(criteria.failing_alpha(count))[1][rows["place"]]
            for count in (len(rows), (~crossed).sum())
        )
        rows = rows.assign(clear=np.where(crossed, high, own) < self.overall["value"][measure], rank=high)
        value, failed = (
            dict(zip(rows["subgroup"], rows["value"], strict=True)),
            set(rows["subgroup"][rows["evidence"] == criteria.NOT_MET]),
        )
        adds = [
            all(row.rank < value[parent] for parent in row.parents)
            or (row.subgroup in failed and not failed.intersection(row.parents))
            for row in rows.itertuples()
        ]
        shown = failed | set(rows["subgroup"][rows["clear"]])
        rows["later"] = [
            0 if row.subgroup in shown and not shown & {*row.parents} else 1 if row.subgroup in shown else 2
            for row in rows.itertuples()
        ]
        # Among those that do not stand out, a large group's slight dip must not come before a small one's deep one.
        dip = (rows["value"] - self.overall["value"][measure]) / (rows["high"] - rows["value"]).clip(lower=1e-9)
        rows["order"] = rows["rank"].where(rows["later"] < 2, dip)
        return rows[np.array(adds, bool)].sort_values(["later", "order"], kind="stable")

    def better_threshold(self) -> tuple[float, float] | None:
        """Where the overall rates miss their floors: a sensitivity and a specificity that another threshold gives, if
        both are above them.
        """
        floors = [self.floors.get(measure, 0) for measure in CHANGES.values()]
        cases, others = (np.sort(self.calls.scores[self.calls.counted(measure)]) for measure in CHANGES.values())
        if (
            not (all(floors) and len(cases) and len(others))
            or (self.overall["value"][[*CHANGES.values()]] >= floors).all()
        ):
            return None
        rates = np.array([1 - cases.searchsorted(cases) / len(cases), others.searchsorted(cases) / len(others)]).T
        room = ((rates - floors) / (1 - np.array(floors))).min(axis=1)
        return tuple(rates[room.argmax()]) if room.max() > 0 else None

    def members(self, subgroup: str) -> Bools:
        grouping = next(grouping for grouping in self.groupings if subgroup in grouping.names)
        return (grouping.codes == list(grouping.names).index(subgroup)) & ~np.isnan(self.calls.scores)

    def calibration(self, subgroup: str = "all") -> pd.DataFrame:
        """In tenths of the probabilities: their mean, and the share of cases with its interval."""
        if self.probabilities is None or not len(rows := np.flatnonzero(self.members(subgroup))):
            return pd.DataFrame(columns=["predicted", "observed", "low", "high", "n"])
        values = self.probabilities[rows]
        edges = np.quantile(values, np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS)
        bins = np.unique(np.searchsorted(edges, values), return_inverse=True)[1]
        rates = Rates.of(
            self.calls.is_case[rows], rows if self.groups is None else self.groups[rows], bins, bins.max() + 1
        )
        (low, high), predicted = rates.interval(), np.bincount(bins, values) / rates.counts
        return pd.DataFrame(
            {"predicted": predicted, "observed": rates.value, "low": low, "high": high, "n": rates.counts}
        )


def _joined(parts: Sequence[Any]) -> Any:
    """One measure over all groupings, without each one's rows that are in no subgroup."""
    names = [part.name for part in fields(parts[0])]
    return type(parts[0])(*(np.concatenate([getattr(part, name)[:-1] for part in parts]) for name in names))


def _needed(table: pd.DataFrame, alpha: float) -> pd.Series:
    """How many more of the rows that it rests on would settle each open floor."""
    needed = pd.Series(np.nan, table.index)
    rows = table[(table["evidence"] == UNDECIDED) & (table["kind"] != "crossed")].dropna(subset="value")
    together = int((rows["kind"] == "all").sum())
    for floor, part in rows.groupby("floor"):
        value, low, high = part[["value", "low", "high"]].to_numpy().T
        growth = criteria.growth_to_settle(value, low, high, floor, alpha, together)
        needed[part.index] = criteria.rounded_up((growth - 1) * part["n"].to_numpy())
    return needed
