"""The facts of the answer for one model and decision. `wording.py` tells them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import pandas as pd

from featureuse.analyses.confirming.edit_choice import edits_of
from featureuse.analyses.confirming.stress_wording import counting
from featureuse.answer.stress import CLEARED, CONFIRMED, about_feature, stress_of
from featureuse.data.names import Names, uncapitalised
from featureuse.data.scores import Score
from featureuse.evaluation.assessment import Assessment
from featureuse.evaluation.criteria import MET, NOT_MET, UNDECIDED, WITH_LIMITS, WORST_FIRST
from featureuse.evaluation.decision import Calls
from featureuse.evaluation.meaning import ModelScores
from featureuse.evaluation.stopping import BEYOND
from featureuse.storage.settings import Model
from featureuse.study.assessment import assessment
from featureuse.study.decision import Decided
from featureuse.study.results import Results
from featureuse.usage import gate, harm
from featureuse.usage.drivers import Drivers
from featureuse.usage.ranking import by_prominence, strongest_scores
from featureuse.usage.sentences import Row

MATTERS = 0.05  # the least gap in sensitivity that is told before a larger one in specificity. It is a convention
NO_DECISION = "without a decision"
SUSPECT = 0.05  # the share of the score from which a feature is the first to edit. A convention


@dataclass(frozen=True, eq=False)
class Concern:
    """A feature that should not be used."""

    feature: str
    proposed: bool  # the user has not confirmed its role
    cell: pd.Series  # the verdict that decides its gate, with the gate's columns
    role: pd.Series  # its row of the drivers

    @property
    def prediction(self) -> str:
        return str(self.cell["prediction"])

    @property
    def outcome(self) -> str:
        return str(self.cell["gate"])


@dataclass(frozen=True, eq=False)
class Summary:
    results: Results
    model: Model
    decided: Decided | None  # None where no score stands for a label

    @property
    def names(self) -> Names:
        return self.results.audit.names

    @property
    def scores(self) -> ModelScores:
        return self.results.state.scores[self.model.name]

    @cached_property
    def calls(self) -> Calls | None:
        """In the tested rows."""
        return self.decided.rule.calls(self.results.rows) if self.decided else None

    @property
    def assessment(self) -> Assessment | None:
        return assessment(self.results, self.decided) if self.decided else None

    @property
    def edited(self) -> pd.DataFrame:
        """The rates of its finished stress tests."""
        return stress_of(self.results.state).of(self.model.name, self.score)

    @property
    def outcome(self) -> str | None:
        """None without criteria. Edits that were tried count among them."""
        if not (self.assessment and self.assessment.floors):
            return None
        evidence = set(counting(self.edited)["evidence"])
        by_edits = NOT_MET if BEYOND in evidence else WITH_LIMITS if UNDECIDED in evidence else MET
        return min(self.assessment.outcome, by_edits, key=WORST_FIRST.index)

    def shown_by_edits(self, feature: str) -> str | None:
        return about_feature(self.results.state, self.edited, feature)

    @cached_property
    def suspect(self) -> Concern | None:
        """The largest unwanted driver that lies in the image. A patient's group is judged by its rates."""
        described = [(concern, self.names.wording(concern.feature)) for concern in self.concerns]
        suspects = [
            concern
            for concern, words in described
            if not (words.of_patient or words.subgroup) and concern.role["share"] >= SUSPECT
        ]
        suspects = [concern for concern in suspects if self.shown_by_edits(concern.feature) != CLEARED]
        return max(suspects, key=lambda concern: concern.role["share"], default=None)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        verdicts = self.results.audit.verdicts
        return verdicts[verdicts["model"] == self.model.name]

    @cached_property
    def _main(self) -> tuple[str, Drivers]:
        """The score behind the decision or, without one, the score with the strongest link."""
        if self.decided:
            return self.decided.condition, self.results.drivers_behind(self.decided)
        column = strongest_scores(self.verdicts, 1)[0]
        return uncapitalised(self.names.label(Score.of(column).target)), self.results.drivers((column,))

    @property
    def score(self) -> str:
        return self._main[0]

    @property
    def drivers(self) -> Drivers:
        return self._main[1]

    @cached_property
    def gaps(self) -> pd.DataFrame:
        return self.results.gaps(self.decided) if self.decided else pd.DataFrame(columns=harm.GAPS)

    def gaps_of(self, feature: str) -> list[Row]:
        return list(self.gaps[self.gaps["feature"] == feature].to_dict("records"))

    def clear_gaps(self, feature: str) -> list[Row]:
        """The surest first. A missed case weighs more than a false alarm, so sensitivity leads where it matters."""
        return sorted(
            (gap for gap in self.gaps_of(feature) if gap["gap_low"] > 0),
            key=lambda gap: (not (gap["measure"] == "sensitivity" and gap["gap_low"] > MATTERS), -gap["gap_low"]),
        )

    @cached_property
    def concerns(self) -> list[Concern]:
        """The worst first."""
        settings, roles = self.results.state.settings, self.drivers.table.set_index("feature")
        unwanted = {feature.name: feature for feature in settings.features if feature.proposed_role == "unwanted"}
        judged = self.results.against_tolerance(self.verdicts[self.verdicts["feature"].isin(unwanted)])
        found = [
            Concern(name, unwanted[name].role is None, self._deciding(cells), roles.loc[name])
            for name, cells in judged.groupby("feature", sort=False)
        ]
        order, shares = [gate.BEYOND, gate.UNDECIDED, gate.BELOW], roles["share"].fillna(0).round(1)
        least = {name: next((gap["gap_low"] for gap in self.clear_gaps(name)), 0) for name in unwanted}
        found.sort(
            key=lambda concern: (order.index(concern.outcome), -shares[concern.feature], -least[concern.feature])
        )
        # A second measure of the same thing waits until the other concerns have been told.
        kinds = [(concern.role["family"] or concern.feature, concern.outcome) for concern in found]
        return [found[place] for place in sorted(range(len(found)), key=lambda place: kinds[place] in kinds[:place])]

    def _deciding(self, cells: pd.DataFrame) -> pd.Series:
        """Of one feature's cells, the one that stands for their outcome at the gate."""
        outcome = gate.overall(cells["gate"])
        cells = cells[cells["gate"] == outcome]
        at_stake = cells[cells["prediction"].isin(self.decided.rule.columns if self.decided else [])]
        if len(at_stake) and self.scores.findings:  # another finding's score is another story
            cells = at_stake
        if outcome == gate.BEYOND:
            return by_prominence(cells).iloc[0]
        return cells.sort_values("rows_needed" if outcome == gate.UNDECIDED else "strength_at_most").iloc[-1]

    def next_step(self, concern: Concern) -> str | None:
        """A key of `wording.STEPS`. None where there is nothing to do."""
        settings = self.results.state.settings
        if concern.outcome == gate.BELOW:
            return None
        if concern.outcome == gate.UNDECIDED or not settings.data.images:
            return "evidence"
        subject = self.model.name, concern.feature
        done = {
            analysis.kind
            for analysis in settings.analyses
            if (analysis.model, analysis.options.get("feature")) == subject
        }
        if done & {"debias", "comparison"}:
            return "fixing"
        if not edits_of(settings.feature(concern.feature), self.results.state.dataset.modality):
            return "images"
        confirmed = self.shown_by_edits(concern.feature) == CONFIRMED
        return "fix" if confirmed and "layers" in self.model.abilities else "confirm"


@lru_cache(maxsize=16)
def summaries_of(results: Results, model: str) -> list[Summary]:
    """One for each of its decisions."""
    chosen, decisions = results.state.settings.model(model), results.state.decisions[model].taken
    return [Summary(results, chosen, taken) for taken in decisions] or [Summary(results, chosen, None)]


def summary_about(results: Results, prediction: str) -> Summary:
    """That of the decision which rests on this score, or else the first."""
    taken = results.state.decisions[model := Score.of(prediction).model].about(prediction)
    return next(summary for summary in summaries_of(results, model) if summary.decided is taken)


def summaries(results: Results) -> list[Summary]:
    return [summary for name in results.audit.verdicts["model"].unique() for summary in summaries_of(results, name)]


def by_decision(results: Results) -> dict[str, list[Summary]]:
    """Under what each looks for, the models that take it: the worst first."""
    found: dict[str, list[Summary]] = {}
    for summary in summaries(results):
        found.setdefault(summary.decided.condition if summary.decided else NO_DECISION, []).append(summary)
    return {condition: sorted(models, key=_rank) for condition, models in found.items()}


def _rank(summary: Summary) -> tuple[int, float]:
    if (found := summary.assessment) is None:
        return 0, 0
    highs = [found.overall["high"]["sensitivity"], *found.worst("sensitivity")["rank"].head(1)]
    return WORST_FIRST.index(summary.outcome or UNDECIDED), min(highs)
