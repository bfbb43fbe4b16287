"""A forecast as tables: its rates, what differs between the sites, and why not to believe it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse._base.errors import InputError, counted
from featureuse.evaluation import forecast
from featureuse.evaluation.decision import Calls
from featureuse.evaluation.forecast import Forecast, Site
from featureuse.evaluation.measures import RATES
from featureuse.evaluation.planning import to_settle
from featureuse.evaluation.rates import Rates
from featureuse.usage.sentences import percent
from featureuse.usage.sites import SharedLevels

CANNOT, SHORT, OPEN, REACHED = "cannot forecast", "forecast to fall short", "undecided", "forecast to reach it"
ALERTS = "alerts_per_1000"
FEWEST_NEW = 50  # rows. With fewer, no shift in the scores could be seen
MANY = 0.05  # the share of the new rows that may lie in unknown levels, or lack a score. A convention
DIFFERENCES = ["feature", "level", "here", "there", "sensitivity_change", "specificity_change", "used", "code"]
MAJOR = 0.1  # the share of the score within labels from which no forecast can do without a feature. A convention


@dataclass(frozen=True, eq=False)
class NewRows:
    scores: Floats  # NaN where there is none
    groups: Ints
    labelled: Bools
    is_case: Bools
    months: pd.Series | None = None


@dataclass(frozen=True, eq=False)
class Outlook:
    """`condition` is what the decision looks for."""

    calls: Calls
    groups: Ints
    new: NewRows
    levels: Mapping[str, SharedLevels]
    condition: str
    floors: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def _scored(self) -> Bools:
        return ~np.isnan(self.new.scores)

    @cached_property
    def measured(self) -> list[str]:
        """The features that have values at the new site."""
        return [name for name, own in self.levels.items() if (own.there < len(own.phrases) - 1).any()]

    @cached_property
    def found(self) -> Forecast:
        rows = ~np.isnan(self.calls.scores)
        known = Site(self.calls.scores, self.groups, {name: own.here for name, own in self.levels.items()})[rows]
        new = Site(self.new.scores, self.new.groups, {name: self.levels[name].there for name in self.measured})
        is_case = self.calls.is_case[rows]
        if forecast.patients(known.groups, is_case, np.zeros(len(is_case), np.intp), 1).min() < forecast.FEWEST:
            raise InputError(f"A forecast needs at least {forecast.FEWEST} known cases, and as many others.")
        if not self._scored.any():
            raise InputError("No new row has a score on the scale of the known ones. Check its scores or its images.")
        return Forecast(known, is_case, self.calls.threshold, new[self._scored])

    @cached_property
    def mattering(self) -> dict[str, float]:
        """With the share of the score that each explains."""
        found = self.found
        shares = {name: forecast.explained(found.ranks, found.is_case, own) for name, own in found.known.levels.items()}
        return {name: share for name, share in shares.items() if share >= forecast.MATTERS}

    @cached_property
    def lacking(self) -> dict[str, float]:
        """The features that the new site does not give, and no other stands in for."""
        shares = {name: self.found.adds(name) for name in self.mattering if name not in self.measured}
        return {name: share for name, share in shares.items() if share >= forecast.MATTERS}

    @cached_property
    def thin_levels(self) -> list[str]:
        """Those that weaken the forecast, and do not forbid it."""
        return [text for text, grave in map(self._unknown_level, self.measured) if text and not grave]

    @cached_property
    def obstacles(self) -> list[str]:
        """Why the figures are not to be believed."""
        found, reasons = self.found, list[str]()
        if (count := len(found.new.scores)) < FEWEST_NEW:
            reasons.append(f"{counted(count, 'new row is', 'new rows are')} too few. It takes {FEWEST_NEW}.")
        if (lacking := 1 - self._scored.mean()) > MANY:
            reasons.append(f"{percent(lacking)} of the new rows have no score on the scale of the known ones.")
        reasons += [
            f"The score follows {self.levels[name].title}, which the new site does not give. Add that column to its "
            "table, or tick a feature that measures the same in the images."
            for name, share in self.lacking.items()
            if share >= MAJOR
        ]
        reasons += [text for text, grave in map(self._unknown_level, self.measured) if grave]
        if found.misfit:
            reasons.append(
                f"The new scores have shifted in a way that neither the features nor the share of cases explains: at "
                f"least {percent(found.misfit)} of them are out of place. The images may be taken differently there. "
                "The stress test shows which changes break this model."
            )
        return reasons

    def _unknown_level(self, feature: str) -> tuple[str, bool]:
        """One that is new, or of a feature that matters and in which a label hardly occurs; and whether that is grave.

        It is where the level has become commoner, or the feature is a major one.
        """
        found, phrases = self.found, self.levels[feature].phrases
        known = forecast.patients(found.known.groups, found.is_case, found.known.levels[feature], len(phrases))
        unknown = (known.min(axis=1) if feature in self.mattering else known.sum(axis=1)) < forecast.FEWEST
        shares = np.bincount(found.new.levels[feature], minlength=len(phrases)) / len(found.new.scores) * unknown
        # Many small levels that were there before have been seen together, if not one by one.
        if shares[known.sum(axis=1) == 0].sum() <= MANY and shares.max() <= MANY:
            return "", False
        others, cases = known[level := shares.argmax()]
        side, count = (f"{self.condition} cases", cases) if cases <= others else ("other cases", others)
        lack = "no such row" if not cases + others else f"only {count} such {side}" if count else f"no such {side}"
        grown = not cases + others or shares[level] - np.mean(found.known.levels[feature] == level) > MANY
        text = f"{percent(shares[level])} of the new rows are ones {phrases[level]}, and the known site has {lack}."
        return text, bool(grown or self.mattering.get(feature, 0) >= MAJOR)

    @property
    def outcome(self) -> str:
        """Never "met": only labels can show that."""
        evidence = set(self.rates["evidence"]) - {""}
        return next((word for word in (CANNOT, SHORT, OPEN, REACHED) if word in evidence), OPEN)

    @cached_property
    def rates(self) -> pd.DataFrame:
        found, new = self.found, self.new
        table = found.rates.copy()
        flagged = found.new.scores >= found.threshold
        table.loc[ALERTS] = _counted(flagged, flagged, found.new.groups).loc[ALERTS]
        table["validated"] = _counted(found.known.scores >= found.threshold, found.is_case, found.known.groups)["value"]
        table["floor"] = floors = pd.Series(self.floors, dtype=float).reindex(table.index)
        sides = [table["high"] < floors, table["low"] >= floors, floors.notna()]
        table["evidence"] = np.select(sides, [SHORT, REACHED, OPEN], "")
        if self.obstacles:
            table.loc[list(forecast.MEASURES), "evidence"] = CANNOT
        rows = new.labelled & self._scored
        seen = _counted(new.scores[rows] >= found.threshold, new.is_case[rows], new.groups[rows])
        table[["observed", "observed_low", "observed_high"]] = seen.where(seen["value"].notna(), axis=0)
        return table.rename_axis("measure").reset_index()

    @cached_property
    def differences(self) -> pd.DataFrame:
        """For each feature, the level that has grown most. Those that move the decision most come first."""
        found, rows = self.found, []
        for name in self.measured:
            phrases = self.levels[name].phrases
            here, there = (
                np.bincount(site.levels[name], minlength=len(phrases)) / len(site.scores)
                for site in (found.known, found.new)
            )
            occurring = np.flatnonzero(here + there)
            level = occurring[-1] if len(occurring) == 2 else (there - here).argmax()
            used = name in found.features
            rows.append((name, phrases[level], here[level], there[level], *found.effects(name), used, level))
        table = pd.DataFrame(rows, columns=DIFFERENCES)
        size = table[["sensitivity_change", "specificity_change"]].abs().sum(axis=1)
        return table.iloc[np.argsort(-size.to_numpy(float), kind="stable")].reset_index(drop=True)

    def among_cases(self, feature: str, level: int) -> tuple[float, float]:
        """A level's share of the known cases, and as forecast of the new."""
        found = self.found
        there = found.chances @ (found.new.levels[feature] == level) / max(found.chances.sum(), 1e-9)
        return float((found.known.levels[feature] == level)[found.is_case].mean()), float(there)

    @property
    def to_label(self) -> tuple[int, int, bool]:
        """Cases, the rows that hold them, and whether they settle the floor of the sensitivity or only measure it."""
        rates = self.rates.set_index("measure")["validated" if self.obstacles else "value"]
        expected = rates.fillna(0.5).clip(0.01, 0.99)
        cases, settles = to_settle(expected["sensitivity"], self.floors.get("sensitivity"))
        return cases, int(np.ceil(cases / expected["prevalence"] / 10) * 10), settles

    @cached_property
    def by_month(self) -> pd.DataFrame:
        if (months := self.new.months) is None or months[self._scored].isna().all():
            return pd.DataFrame()
        parts = []
        for month in sorted(months[self._scored].dropna().unique()):
            rows = (months == month).to_numpy(bool, na_value=False)
            new = NewRows(*(getattr(self.new, name)[rows] for name in ("scores", "groups", "labelled", "is_case")))
            levels = {name: replace(own, there=own.there[rows[: len(own.there)]]) for name, own in self.levels.items()}
            parts.append(replace(self, new=new, levels=levels).rates.assign(month=month, rows=rows.sum()))
        return pd.concat(parts, ignore_index=True)


def _counted(flagged: Bools, is_case: Bools, groups: Ints) -> pd.DataFrame:
    """The measures of a forecast, from labels."""
    outcomes, rows = 2 * is_case + flagged, {}
    for measure in (*forecast.MEASURES, "flagged"):
        hits, among = (np.isin(outcomes, cells) for cells in RATES[measure])
        rate = Rates.of(hits[among], groups[among], np.zeros(among.sum(), np.intp), 1)
        rows[measure] = np.ravel([rate.value, *rate.interval()])
    rows[ALERTS] = 1000 * rows.pop("flagged")
    return pd.DataFrame(rows, ["value", "low", "high"]).T
