"""A study's decisions, assessed in its subgroups. A filter chooses the rows, and moves no threshold."""

from dataclasses import replace
from functools import lru_cache

from featureuse._base.errors import InputError
from featureuse.data.kinds import Column
from featureuse.evaluation.assessment import Assessment
from featureuse.study import subgroups
from featureuse.study.decision import Decided
from featureuse.study.results import Results
from featureuse.usage.sentences import group_noun
from featureuse.usage.subgroups import diagnoses_among, groupings


@lru_cache(maxsize=4)
def _columns(results: Results) -> list[Column]:
    columns = [subgroups.column_of(results.state, name) for name in subgroups.in_force(results.state)]
    return [replace(column, values=column.values[results.rows]) for column in columns]


@lru_cache(maxsize=64)
def assessment(results: Results, taken: Decided) -> Assessment:
    question, rule, decision = results.question, taken.rule, taken.decision
    diagnoses = diagnoses_among(rule.positive, decision.classes, question.labels)
    parts = groupings(_columns(results), question.labels, diagnoses, question.label_columns[0], results.audit.names)
    probabilities = rule.probabilities(results.rows)
    return Assessment(
        rule.calls(results.rows),
        question.groups,
        parts,
        decision.require,
        probabilities,
        decision.prevalence,
        noun=group_noun(question),
    )


@lru_cache(maxsize=16)
def compared(results: Results, taken: Decided, against: str) -> Assessment:
    """With another model, at its own threshold for the same decision. No floor counts here."""
    state = results.state
    decisions = state.decisions[state.settings.model(against).name].taken if against not in state.errors else []
    if (
        earlier := next((other for other in decisions if {*other.rule.positive} == {*taken.rule.positive}), None)
    ) is None:
        raise InputError(f"'{against}' does not take the decision on {taken.condition}, so the two cannot be compared.")
    return replace(
        assessment(results, taken),
        floors={},
        against=earlier.rule.calls(results.rows),
        margin=state.settings.use.margin,
    )
