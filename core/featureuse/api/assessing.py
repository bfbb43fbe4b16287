"""`featureuse.assess`, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from featureuse._base.errors import InputError, listing, unknown
from featureuse._base.progress import warn
from featureuse.answer import wording
from featureuse.answer.assembly import cautions
from featureuse.answer.summary import summaries_of
from featureuse.data.cells import spell
from featureuse.data.findings import Blank, Uncertain, shared_finding
from featureuse.data.names import Names, joined
from featureuse.evaluation import criteria
from featureuse.evaluation.assessment import CHANGES, Assessment
from featureuse.evaluation.decision import Rule
from featureuse.evaluation.scales import SCALES, Scale
from featureuse.figures import blocks, forest
from featureuse.figures.html import as_html
from featureuse.figures.style import TEMPLATE
from featureuse.study.assessment import assessment, compared
from featureuse.study.results import Results
from featureuse.usage import assessed, sentences, subgroups
from featureuse.usage.cautions import about_rows
from featureuse.usage.meanings import rule_of, understood
from featureuse.usage.merged import one_row_a_sample
from featureuse.usage.question import OneOrMore, Question, names_of

MOST_NAMED, MOST_SHOWN = 4, 30


@dataclass(frozen=True, eq=False)
class AssessResult:
    """Whether a decision works, and for whom. It is true only if the outcome is "met"."""

    warnings: list[str]
    """What can make the figures wrong."""
    _found: Assessment = field(repr=False)
    _table: pd.DataFrame = field(repr=False)
    _condition: str = field(repr=False)
    _basis: str = field(repr=False)
    _with_edits: tuple[str, str] | None = field(default=None, repr=False)  # a study's outcome, and why

    @property
    def outcome(self) -> str:
        """ "met", "met with limits", "not met" or "undecided". Without a floor or `against`, it is undecided."""
        return self._with_edits[0].lower() if self._with_edits else self._found.outcome

    @property
    def rates(self) -> pd.DataFrame:
        """A row per subgroup and measure, with its `value` and its 95% interval from `low` to `high`."""
        return assessed.as_public(self._found)

    @property
    def threshold(self) -> float:
        """Scores from here up are positive."""
        return self._found.calls.threshold

    @property
    def changed(self) -> pd.DataFrame:
        """The table's rows that it decides differently from `against`, with the `change`."""
        return assessed.changed(self._found, self._table)

    def plot(self, measures: str | Sequence[str] | None = None) -> go.Figure:
        """Draw the subgroups as a forest plot, with any crossed group that is worse than its parts.

        Args:
            measures: A panel each. By default sensitivity and specificity, or their changes. "calibration" draws the
                share of cases against the probability instead.

        Returns:
            A Plotly figure.

        Example:
            >>> figure = featureuse.assess(table, label="diagnosis", prediction="fair:melanoma", by="sex").plot()
        """
        if measures == "calibration":
            if (figure := forest.calibration({"": self._found})) is None:
                raise InputError("Calibration needs probabilities, and these scores are grades or decisions.")
            return figure.update_layout(template=TEMPLATE)
        chosen = [measures] if isinstance(measures, str) else list(measures or self._main)
        for name in (name for name in chosen if name not in self._found.measures):
            raise unknown("measure", name, self._found.measures)
        return forest.forest({"": self._found}, assessed.listed([self._found], chosen), chosen).update_layout(
            template=TEMPLATE
        )

    @property
    def _main(self) -> list[str]:
        return list(CHANGES if self._found.against is not None else CHANGES.values())

    def __bool__(self) -> bool:
        return self.outcome == criteria.MET

    def _sentences(self) -> list[str]:
        found, condition = self._found, self._condition
        why = f"{assessed.outcome_in_words(found, condition, MOST_NAMED)} {assessed.about_threshold(found)}"
        return [
            f"{self.outcome.capitalize()}. {self._with_edits[1] if self._with_edits else why}".strip(),
            f"{assessed.rates_in_words(found, condition)} {assessed.worst_in_words(found, condition, MOST_NAMED)}",
            *([assessed.changed_in_words(found, condition)] if found.against is not None else []),
            self._basis,
        ]

    def _blocks(self) -> list[blocks.Block]:
        measures = list(dict.fromkeys([*CHANGES.values(), *self._found.limits]))
        table = assessed.as_shown(self._found, assessed.listed([self._found], self._main)[:MOST_SHOWN], measures)
        return [
            *map(blocks.warning, self.warnings),
            *map(blocks.finding, self._sentences()),
            blocks.Grid("rates", table),
        ]

    def __repr__(self) -> str:
        return "\n".join(blocks.as_lines(self._blocks()))

    def _repr_html_(self) -> str:
        return as_html(self._blocks())


def assess(
    table: pd.DataFrame,
    *,
    label: OneOrMore,
    prediction: OneOrMore,
    positive: OneOrMore | None = None,
    threshold: float | None = None,
    group: str | None = None,
    by: OneOrMore = (),
    require: Mapping[str, float] | None = None,
    against: OneOrMore | None = None,
    margin: float = 0.05,
    against_threshold: float | None = None,
    prevalence: float | None = None,
    scale: Scale | None = None,
    kinds: Mapping[str, str] | None = None,
    blank_labels: Blank | None = None,
    uncertain_labels: Uncertain | None = None,
) -> AssessResult:
    """Measure a decision in all rows and in subgroups, and hold it against floors or against an earlier version.

    Args:
        table: A row per sample.
        label: The true label: one column, or one per class or finding.
        prediction: The score that decides, or several whose sum does.
        positive: The label or labels that it looks for. By default, those that the scores are named after.
        threshold: Scores from here up are positive. By default, the middle of their scale.
        group: The id of the patient or lesion, where one has several rows.
        by: Columns whose levels, and crossed pairs of levels, are the subgroups. Numbers are cut into thirds.
        require: Floors for "sensitivity", "specificity", "ppv", "npv" or "auc", for all rows and in each subgroup.
        against: Another version's score. This one must be no worse in sensitivity and specificity.
        margin: The loss against it that is accepted.
        against_threshold: That version's own. By default, `threshold`.
        prevalence: Restate PPV, NPV and the share flagged at this share of cases.
        scale: Of the scores, as for `audit`.
        kinds: Overrides a column's kind, as for `audit`: "category" gives each of its numbers a subgroup.
        blank_labels: What an empty label means, as for `audit`.
        uncertain_labels: What the label -1 means, as for `audit`.

    Returns:
        The `outcome` and the `rates`.

    Raises:
        InputError: With the cause and the cure.

    Example:
        >>> featureuse.assess(
        ...     table, label="diagnosis", prediction="shortcut:melanoma", threshold=0.5, group="lesion_id",
        ...     by=["sex", "patch_share"], require={"sensitivity": 0.8, "specificity": 0.5},
        ... ).outcome
        'not met'
    """
    floors, margin = criteria.checked_floors(require), criteria.share("The margin", margin)
    prevalence = None if prevalence is None else criteria.share("The prevalence", prevalence)
    new, old = list(names_of(prediction)), [] if against is None else list(names_of(against))
    if not new:
        raise InputError("No prediction column is chosen. Name the score that decides.")
    asked = partial(
        Question.checked,
        label=label,
        features=by,
        group=group,
        kinds=kinds,
        adjust_for=(),
        blank=blank_labels,
        uncertain=uncertain_labels,
        needs_features=False,
    )
    question, warnings = one_row_a_sample(asked, table, [*new, *old])
    if gone := [name for name in [*new, *old] if name not in question.predictions]:
        raise InputError(f"'{gone[0]}' has a row per class. Give each class's score a column of its own.")
    for message in question.unreadable.values():
        raise InputError(message)
    rule, doubts = rule_among(question, new, positive, scale, threshold)
    earlier = None
    if old:
        own = threshold if against_threshold is None else against_threshold
        earlier, earlier_doubts = rule_among(question, old, rule.positive, scale, own)
        doubts += earlier_doubts
    classes = (
        shared_finding(rule.positive)
        if positive is None
        else list(map(spell, np.atleast_1d(np.array(positive, object))))
    )
    diagnoses = subgroups.diagnoses_among(rule.positive, classes, question.labels)
    groupings = subgroups.groupings(
        list(question.features.values()), question.labels, diagnoses, question.label_columns[0], Names()
    )
    calls = rule.calls()
    found = Assessment(
        calls,
        question.groups,
        groupings,
        floors,
        rule.probabilities(),
        prevalence,
        earlier.calls() if earlier else None,
        margin,
        sentences.group_noun(question),
    )

    warnings += [
        *doubts,
        *about_rows(question),
        *([f"{calls.flaw}."] if calls.flaw else []),
        *assessed.about_unscored(found, question.labels),
    ]
    for message in warnings:
        warn(message)
    basis = [sentences.basis(question, ~np.isnan(calls.scores), Names())]
    for names, used in ((new, rule), (old, earlier)):
        if used:
            basis.append(
                f"'{' + '.join(map(str, names))}' is read as {SCALES[used.model.scale].plural}, and is positive "
                f"from {spell(used.threshold)}."
            )
    condition = "positive" if rule.positive == ["1"] else joined(classes, "or")
    return AssessResult(warnings, found, question.table, condition, " ".join([*basis, *assessed.cautions(found)]))


def rule_among(
    question: Question, names: list[str], positive: OneOrMore | None, scale: Scale | None, threshold: float | None
) -> tuple[Rule, list[str]]:
    own = replace(question, predictions={name: question.predictions[name] for name in names})
    known, doubts = understood(own, {names[0]: positive} if len(names) == 1 and positive is not None else {}, scale)
    return rule_of(known, names, positive).at(threshold), doubts


def of_study(results: Results, model: str | None, decision: str | None, against: str | None) -> AssessResult:
    models = list(results.audit.verdicts["model"].unique())
    if model is None and len(models) > 1:
        raise InputError(f"Name the model: one of {listing(models)}.")
    if (model := model or models[0]) not in models:
        raise unknown("model with scores named", model, models)
    offered = [(summary, summary.decided) for summary in summaries_of(results, model) if summary.decided]
    if not offered:
        raise InputError(f"No score of '{model}' stands for a label, so it takes no decision.")
    fitting = [pair for pair in offered if decision in (None, pair[1].condition, *pair[1].decision.classes)]
    if len(fitting) != 1:
        raise InputError(f"Name the decision: one of {listing(taken.condition for _, taken in offered)}.")
    summary, taken = fitting[0]
    found = compared(results, taken, against) if against else assessment(results, taken)
    basis = (
        f"{wording.basis(results, model)} The threshold is {spell(taken.rule.threshold)}. "
        f"{wording.small_print(summary)}"
    )
    judged = wording.criteria(summary, MOST_NAMED) if summary.outcome and not against else None
    return AssessResult(
        [*cautions(summary), *results.warnings], found, results.samples(), taken.condition, basis, judged
    )
