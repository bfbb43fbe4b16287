"""The answer for one model: what drives it, what that costs patients, and what to do next."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

import pandas as pd

from featureuse._base.errors import InputError, counted
from featureuse.analyses.confirming.edit_choice import edits_of
from featureuse.data.names import Names, joined, uncapitalised
from featureuse.data.scores import Score
from featureuse.features.wording import wording_of
from featureuse.storage.settings import Model
from featureuse.study import findings
from featureuse.study.decision import Decided, decided, several_findings
from featureuse.study.results import Results
from featureuse.usage import gate, harm, sentences
from featureuse.usage.drivers import Drivers, find_drivers
from featureuse.usage.sentences import percent
from featureuse.usage.verdicts import USED

MOST_NAMED = 3


@dataclass(frozen=True)
class Concern:
    """A feature that should not be used."""

    feature: str
    prediction: str  # the score that decides its gate
    proposed: bool  # the user has not confirmed its role
    outcome: str
    gate_note: str
    link: str  # how it is related to the drivers
    cost: str
    gap: float  # the least that the clearest gap is
    rows_needed: float

    @property
    def settling(self) -> str:
        return f"About {self.rows_needed:,.0f} more rows would settle it." if self.rows_needed > 0 else ""


@dataclass(frozen=True, eq=False)
class Summary:
    results: Results
    model: Model

    @property
    def names(self) -> Names:
        return self.results.audit.names

    @cached_property
    def _decided(self) -> Decided | InputError:
        try:
            return decided(self.results.state, self.results.question, self.model)
        except InputError as reason:
            return reason

    @property
    def decided(self) -> Decided | None:
        return None if isinstance(self._decided, InputError) else self._decided

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        verdicts = self.results.audit.verdicts
        return verdicts[verdicts["model"] == self.model.name]

    @cached_property
    def _main(self) -> tuple[str, Drivers]:
        """The score behind the decision or, without one, the score with the strongest link."""
        taken, results = self.decided, self.results
        if taken and not (len(taken.columns) == 1 and taken.columns[0] in results.question.predictions):
            scores = pd.DataFrame({taken.condition: taken.point.scores}, results.question.table.index)
            return taken.condition, find_drivers(results.answer_on(scores), skipped=results.not_features)
        column = taken.columns[0] if taken else findings.strongest_scores(self.verdicts, 1)[0]
        return uncapitalised(self.names.label(Score.of(column).target)), results.drivers((column,))

    @property
    def score(self) -> str:
        return self._main[0]

    @property
    def drivers(self) -> pd.DataFrame:
        """A row per feature."""
        return self._main[1].table

    @property
    def unticked(self) -> pd.DataFrame:
        return self._main[1].unticked

    @property
    def unexplained(self) -> float:
        return float(self.drivers["unexplained"].iloc[0])

    def unticked_title(self, column: str) -> str:
        title = wording_of(column, None, self.results.state.settings.data.columns, self.names.nouns).title
        return (
            f"The column “{title}”"
            if title.casefold() == column.replace("_", " ").casefold()
            else f"{title} (the column “{column}”)"
        )

    @cached_property
    def gaps(self) -> pd.DataFrame:
        if self.decided is None:
            return pd.DataFrame(columns=harm.GAPS)
        return harm.gaps(self.results.question, self.decided.point, self.names, list(self.results.question.features))

    def cost(self, feature: str, *, whole: bool = False) -> tuple[str, float]:
        """The surest of its gaps, or with `whole` both, in words; and the least that this gap is."""
        gaps = self.gaps[self.gaps["feature"] == feature].to_dict("records")
        if self.decided is None or not gaps:
            return "", 0
        condition, clear = (
            self.decided.condition,
            sorted((gap for gap in gaps if gap["gap_low"] > 0), key=lambda gap: -gap["gap_low"]),
        )
        # A missed case weighs more than a false alarm, so a clear gap in sensitivity of any size that matters leads.
        clear.sort(key=lambda gap: not (gap["measure"] == "sensitivity" and gap["gap_low"] > 0.05))
        texts = [sentences.gap_in_words(gap, condition) for gap in (clear if whole else clear[:1])]
        possible = [
            f"{sentences.in_points(gap['gap_high'])} in {gap['measure']}" for gap in gaps if gap["gap_low"] == 0
        ]
        if possible and not clear:
            texts.append(f"No clear gap, but there may be one of up to {joined(possible)}.")
        if not whole and (missed := next((gap for gap in clear[1:] if gap["measure"] == "sensitivity"), None)):
            texts.append(f"It also finds fewer cases {missed['lowest']}.")
        # Of a long list of small categories, the first screen need not speak where it has a gap to tell of.
        told = [gap for gap in gaps if whole or not clear or len(gap["too_few"]) <= 2]
        thin = list(filter(None, (sentences.thin_in_words(gap, condition) for gap in told)))
        return " ".join([*texts, *(thin if whole else thin[:1])]), clear[0]["gap_low"] if clear else 0

    @cached_property
    def concerns(self) -> list[Concern]:
        """The worst first."""
        state, found = self.results.state, []
        unwanted = {feature.name: feature for feature in state.settings.features if feature.proposed_role == "unwanted"}
        cells = self.results.against_tolerance(self.verdicts[self.verdicts["feature"].isin(unwanted)])
        roles = self.drivers.set_index("feature")
        for name, own in cells.groupby("feature", sort=False):
            outcome = gate.overall(own["gate"])
            deciding = own[own["gate"] == outcome]
            at_stake = deciding[deciding["prediction"].isin(self.decided.columns if self.decided else [])]
            if len(at_stake) and several_findings(state, self.model):  # another finding's score is another story
                deciding = at_stake
            cell = findings.by_prominence(deciding).iloc[0]
            if outcome != gate.BEYOND:
                cell = deciding.sort_values("rows_needed" if outcome == gate.UNDECIDED else "strength_at_most").iloc[-1]
            link = self._link(roles.loc[name], cell)
            cost, gap = self.cost(name)
            proposed = unwanted[name].role is None
            found.append(
                Concern(
                    name, cell["prediction"], proposed, outcome, cell["gate_note"], link, cost, gap, cell["rows_needed"]
                )
            )
        order, shares = [gate.BEYOND, gate.UNDECIDED, gate.BELOW], roles["share"].fillna(0).round(1)
        found.sort(key=lambda concern: (order.index(concern.outcome), -shares[concern.feature], -concern.gap))
        # A second measure of the same thing waits until the other concerns have been told.
        kinds = [(roles["family"][concern.feature] or concern.feature, concern.outcome) for concern in found]
        return [found[place] for place in sorted(range(len(found)), key=lambda place: kinds[place] in kinds[:place])]

    def _link(self, role: pd.Series, cell: pd.Series) -> str:
        """`role` is the feature's row of the drivers, and `cell` the verdict that decides its gate."""
        link = ""
        if role["driver"]:
            link = (
                f"Drives {percent(role['share'])} of the score." if role["share"] > 0 else "Changes the score's spread."
            )
            if cell["missing"] > cell["n"]:
                link = f"{link[:-1]}, counting all the rows that lack a value."
        elif role["tied_with"]:
            link = f"Cannot be told from {self.names.within(role['tied_with'][0])}."
        elif role["explained_by"]:
            link = f"Goes with {self.names.within(role['explained_by'][0])}."
        elsewhere = self.decided is not None and cell["prediction"] not in self.decided.columns
        stronger = role["driver"] and cell["strength"] ** 2 > 3 * role["share"] + 0.1
        other = uncapitalised(self.names.label(Score.of(cell["prediction"]).target))
        if elsewhere and cell["gate"] == gate.BEYOND and several_findings(self.results.state, self.model):
            link += f" It fails in the score for {other}, not in that for {self.score}."
        elif cell["verdict"] == USED and elsewhere and (stronger or not link):
            link += f" Strongest in the score for {other}."
        return link.strip()

    def reliance(self) -> str:
        drivers = self.drivers[self.drivers["driver"] & (self.drivers["share"] > 0)].sort_values(
            "share", ascending=False
        )
        if drivers.empty:
            if (self.verdicts["verdict"] == USED).any():
                return f"No feature clearly drives its score for {self.score}."
            return findings.nothing_used(self.verdicts)
        named = drivers[drivers["share"] >= drivers["share"].iloc[0] / 10].head(MOST_NAMED)
        parts = [f"{self.names.within(row.feature)} ({percent(row.share)})" for row in named.itertuples()]
        return (
            f"Among {self.names.samples} with the same true label, its score for {self.score} follows mostly "
            f"{joined(parts)}."
        )

    def rest(self) -> str:
        if pd.isna(self.unexplained) or not self.drivers["driver"].any():
            return ""
        return f"The tested features leave {percent(self.unexplained)} of it unexplained."

    def operating_point(self) -> str:
        return str(self._decided)

    def verdict(self) -> str:
        """The gate, over all features that should not be used."""
        if not self.concerns:
            return "No feature is marked as one that it should not use."
        counts = pd.Series([concern.outcome for concern in self.concerns]).value_counts()
        words = {
            gate.BEYOND: ("fails", "fail"),
            gate.UNDECIDED: ("is undecided", "are undecided"),
            gate.BELOW: ("passes", "pass"),
        }
        parts = [counted(counts[outcome], *verbs) for outcome, verbs in words.items() if outcome in counts]
        doubt = "may be unwanted" if any(concern.proposed for concern in self.concerns) else "it should not use"
        limit = f"The gate tolerates reliance up to a strength of {self.results.state.settings.audit.tolerance:g}"
        if len(self.concerns) == 1:
            return f"{limit}: the one feature that {doubt} {words[self.concerns[0].outcome][0]}."
        return f"{limit}: of {len(self.concerns)} features that {doubt}, {joined(parts)}."

    def omitted(self) -> list[tuple[str, str]]:
        """The unticked column that would be the strongest driver, if there is one, and that in words."""
        return [
            (
                row.column,
                f"{self.unticked_title(row.column)} is not tested, and would explain {percent(row.share)} more.",
            )
            for row in self.unticked.head(1).itertuples()
        ]

    def lines(self) -> list[str]:
        return list(
            filter(
                None,
                [
                    self.reliance(),
                    self.rest(),
                    *(text for _, text in self.omitted()),
                    self.operating_point(),
                    self.verdict(),
                ],
            )
        )

    def next_step(self, concern: Concern) -> str:
        """ "confirm", "fix", "fixing", "images" or "evidence"; empty where there is nothing to do."""
        state = self.results.state
        if concern.outcome != gate.BEYOND:
            return "evidence" if concern.outcome == gate.UNDECIDED else ""
        if not state.settings.data.images:
            return "evidence"
        done = {
            analysis.kind
            for analysis in state.settings.analyses
            if (analysis.model, analysis.options.get("feature")) == (self.model.name, concern.feature)
        }
        if done & {"debias", "comparison"}:
            return "fixing"
        with suppress(InputError):
            if edits_of(state.settings.feature(concern.feature), state.dataset.modality):
                return "fix" if "intervention" in done and "layers" in self.model.abilities else "confirm"
        return "images"


@lru_cache(maxsize=16)
def summary_of(results: Results, model: str) -> Summary:
    return Summary(results, results.state.settings.model(model))


def summaries(results: Results) -> list[Summary]:
    return [summary_of(results, name) for name in results.audit.verdicts["model"].unique()]
