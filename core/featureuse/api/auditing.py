"""`featureuse.audit`, and what it returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from featureuse._base.errors import InputError, listing, unknown
from featureuse._base.parallel import limited_cores
from featureuse._base.progress import to_listener, warn
from featureuse.answer.wording import basis
from featureuse.data.cells import spell
from featureuse.data.findings import Blank, Uncertain, shared_finding
from featureuse.data.names import Names, Wording
from featureuse.evaluation.decision import Calls, Rule
from featureuse.evaluation.scales import Scale
from featureuse.features.scorers import SCORERS
from featureuse.figures import blocks
from featureuse.figures.cell import score_against_feature
from featureuse.figures.html import as_html
from featureuse.figures.matrix import matrix
from featureuse.figures.style import TEMPLATE
from featureuse.storage.settings import Decision
from featureuse.study.decision import Decided, decided
from featureuse.study.results import Results
from featureuse.usage import details, gate, harm, random_check, sentences
from featureuse.usage.answer import Answer, answer, unconditional
from featureuse.usage.drivers import Drivers, as_public, find_drivers
from featureuse.usage.meanings import rule_of, understood
from featureuse.usage.merged import one_row_a_sample
from featureuse.usage.question import Question, Rules
from featureuse.usage.verdicts import USED

MOST_SHOWN = 60  # cells
NO_JUDGE = "The gate bounds reliance, and does not say that a model is good: one that guesses passes it too."
NO_JUDGE += " It looks at one feature at a time. To judge a model, also in crossed groups, use `assess`."


@dataclass(frozen=True, eq=False)
class GateResult:
    """Whether the use of some features stays under a tolerance. It is true only if that is shown for every cell."""

    outcome: str
    """"below tolerance", "beyond tolerance" or "undecided"."""
    cells: pd.DataFrame
    """The verdicts on those features, with `strength_at_most`, `gate`, `gate_note` and `rows_needed`."""

    def __bool__(self) -> bool:
        return self.outcome == gate.BELOW

    def __repr__(self) -> str:
        notes = [f"'{row.feature}' in '{row.prediction}'. {row.gate_note}" for row in self.cells.itertuples()]
        return "\n".join([f"The gate: {self.outcome}.", *notes[:MOST_SHOWN], *([NO_JUDGE] if self else [])])


@dataclass(frozen=True, eq=False)
class AuditResult:
    """The verdicts of an audit, and ways to look closer. docs/api.md lists the columns of each table."""

    verdicts: pd.DataFrame
    """A row per prediction and feature."""
    tests: pd.DataFrame
    """A row per prediction, feature and test."""
    warnings: list[str]
    """What about the table can make verdicts wrong."""
    _answer: Answer = field(repr=False)
    _results: Results | None = field(default=None, repr=False)  # of a study

    def drivers(self, *, unticked: bool = False) -> pd.DataFrame:
        """Find, for each score, the features that add something that the others do not.

        Args:
            unticked: Return instead the table's other columns that would be strong drivers.

        Returns:
            A row per prediction and feature: whether it is a `driver`, its `share` of the score's variation within
            labels, and what it is `explained_by`.

        Example:
            >>> found = result.drivers().query("prediction == 'shortcut:nevus' and driver")
            >>> found.nlargest(1, "share")["feature"].item()
            'patch_share'
        """
        return self._drivers.unticked.copy() if unticked else as_public(self._drivers.table)

    @cached_property
    def _drivers(self) -> Drivers:
        return self._results.drivers() if self._results else find_drivers(self._answer)

    def gate(self, features: str | Sequence[str] | None = None, *, tolerance: float | None = None) -> GateResult:
        """Judge whether the use of these features is shown to stay under a tolerance. Lack of evidence does not pass.

        Args:
            features: By default, those that a study has as unwanted or, failing that, proposes as such. Otherwise all.
            tolerance: The strength that is accepted. By default the study's, or 0.1.

        Returns:
            The outcome, and each cell's.

        Example:
            >>> result.gate(["sex"], tolerance=0.35).outcome
            'below tolerance'
        """
        if features is None and self._results:
            known = list(map(self._results.state.settings.feature, self._answer.question.features))
            confirmed = [feature.name for feature in known if feature.role == "unwanted"]
            features = confirmed or [feature.name for feature in known if feature.proposed_role == "unwanted"]
        cells = self._rows("feature", features)
        cells = cells.join(gate.judge(self._answer, cells, tolerance))
        return GateResult(gate.overall(cells["gate"]), cells)

    def plot(
        self, predictions: str | Sequence[str] | None = None, features: str | Sequence[str] | None = None
    ) -> go.Figure:
        """Draw the matrix of verdicts.

        Args:
            predictions: Its columns, in this order. By default, all.
            features: Its rows, in this order. By default, all.

        Returns:
            A Plotly figure. `write_image` saves it as SVG or PNG.

        Example:
            >>> figure = result.plot(features=["patch_share", "age"])
        """
        chosen = self._rows("feature", features, self._rows("prediction", predictions))
        return matrix(chosen, self._answer.names).update_layout(template=TEMPLATE)

    def plot_cell(self, prediction: str, feature: str) -> go.Figure:
        """Draw one score against one feature, with a panel per label.

        Args:
            prediction: A column of scores.
            feature: A feature.

        Returns:
            A Plotly figure.

        Example:
            >>> figure = result.plot_cell("shortcut:nevus", "patch_share")
        """
        return score_against_feature(self._answer, prediction, feature).update_layout(template=TEMPLATE)

    def by_label(self, prediction: str, feature: str) -> pd.DataFrame:
        """Measure one cell in each label.

        Args:
            prediction: A column of scores.
            feature: A feature.

        Returns:
            A row per label: the correlation, its interval, and the variance explained.

        Example:
            >>> len(result.by_label("shortcut:nevus", "patch_share"))
            2
        """
        return details.by_label(self._answer.question, prediction, feature)

    def levels(self, prediction: str, feature: str) -> pd.DataFrame:
        """Give the mean score at each level or third of a feature, as if all had the same mix of labels.

        Args:
            prediction: A column of scores.
            feature: A feature.

        Returns:
            A row per level.

        Example:
            >>> result.levels("fair:nevus", "sex")["level"].to_list()
            ['female', 'male']
        """
        return details.by_level(self._answer.question, prediction, feature)

    def impact(
        self,
        prediction: str,
        feature: str,
        *,
        threshold: float | None = None,
        positive: str | Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Give the sensitivity and the specificity at each level or third of a feature.

        Args:
            prediction: A column of scores.
            feature: A feature.
            threshold: Scores from here up are positive. By default 0.5 for probabilities, 50 for percentages and 0
                for logits.
            positive: The label or labels that the score stands for. By default, the one that it is named after.

        Returns:
            A row per level, with counts, both rates and their 95% intervals.

        Example:
            >>> rates = result.impact("fair:melanoma", "sex", threshold=0.3)
        """
        details.cell(self._answer.question, prediction, feature)
        calls = self._calls(rule_of(self._answer.scores, [prediction], positive).at(threshold))
        return harm.impact(self._answer.question, calls, feature, Names())

    def harm(
        self,
        predictions: str | Sequence[str] | None = None,
        *,
        positive: str | Sequence[str] | None = None,
        threshold: float | None = None,
        sensitivity: float | None = None,
    ) -> pd.DataFrame:
        """Find, for each feature, the largest gap in sensitivity and in specificity between its levels.

        Args:
            predictions: The score that decides, or several whose sum does. Without any, each model of a study takes
                the study's decisions, changed by any of the other arguments.
            positive: The label or labels that it looks for. By default, those that the scores are named after.
            threshold: Scores from here up are positive. By default, the middle of their scale.
            sensitivity: In place of a threshold, the share of the positives that must be found.

        Returns:
            Two rows per feature, with the `gap` and an interval that allows for having picked the largest.

        Example:
            >>> gaps = result.harm("shortcut:melanoma", sensitivity=0.9)
        """
        found, parts = self._answer, []
        if predictions is None and self._results:
            for name, taken in _decisions(self._results, positive, threshold, sensitivity):
                gaps = harm.gaps(found.question, self._calls(taken.rule), found.names)
                parts.append(gaps.assign(model=name, decision=taken.condition))
            table = pd.concat(parts or [pd.DataFrame()], ignore_index=True)
            return harm.as_public(table.reindex(columns=["model", *harm.GAPS, "decision"]))
        if predictions is None and len(found.question.predictions) > 1:
            raise InputError(f"Name the score that decides: one or more of {listing(found.question.predictions)}.")
        names = [predictions] if isinstance(predictions, str) else list(predictions or found.question.predictions)
        calls = self._calls(rule_of(self._answer.scores, names, positive).at(threshold, sensitivity))
        return harm.as_public(harm.gaps(found.question, calls, found.names))

    def _calls(self, rule: Rule) -> Calls:
        calls = rule.calls(self._results.rows if self._results else slice(None))
        if calls.flaw:
            warn(f"{calls.flaw}, so a small gap is no good news, and `gap_high` is empty.")
        return calls

    @property
    def meanings(self) -> pd.DataFrame:
        """A row per prediction: the `labels` that it is taken to stand for, its `scale`, and its `auc` for those."""
        rows = [
            (
                name,
                ", ".join(shared_finding(labels) if (labels := scores.stands_for[name]) else []),
                scores.scale,
                scores.aucs.get(name),
            )
            for name, scores in self._answer.scores.items()
        ]
        return pd.DataFrame(rows, columns=["prediction", "labels", "scale", "auc"]).astype({"auc": float})

    def related_features(self) -> pd.DataFrame:
        """Measure how strongly the features move together within labels.

        Returns:
            A row per pair of features, the strongest first.

        Example:
            >>> pairs = result.related_features()
        """
        return details.related_features(self._answer.question)

    def unconditional(self) -> "AuditResult":
        """Repeat the audit without conditioning on the label, to show what conditioning removes.

        Returns:
            The verdicts of a plain test.

        Example:
            >>> plain = result.unconditional().verdicts
        """
        blind = unconditional(self._answer.question, self._answer.rules, to_listener)
        return public(replace(blind, names=self._answer.names))

    def random_check(self, *, draws: int = random_check.DRAWS) -> pd.DataFrame:
        """Count false alarms on this table, with features that are random by construction.

        Args:
            draws: How many features are drawn per row, and as many per id-like column.

        Returns:
            A row for each way to draw them, with the worst false-alarm rate and whether it `passed`.

        Example:
            >>> bool(result.random_check(draws=50)["passed"].all())
            True
        """
        return random_check.run(self._answer.question, self._answer.rules, draws, to_listener)

    def _rows(self, column: str, names: str | Sequence[str] | None, table: pd.DataFrame | None = None) -> pd.DataFrame:
        table = self.verdicts if table is None else table
        if names is None or not len(names):
            return table
        order = {name: place for place, name in enumerate([names] if isinstance(names, str) else names)}
        for name in order.keys() - set(table[column]):
            raise unknown(f"audited {column}", name, table[column].unique())
        return table[table[column].isin(order)].sort_values(column, key=lambda values: values.map(order), kind="stable")

    @property
    def _headline(self) -> str:
        used, question = self.verdicts["verdict"] == USED, self._answer.question
        rests_on = basis(self._results) if self._results else sentences.basis(question, question.usable, Names())
        return f"{used.sum():,} of {len(used):,} cells are used. {rests_on}"

    def _blocks(self) -> list[blocks.Block]:
        verdicts, used, summary = self.verdicts, self.verdicts["verdict"] == USED, self._headline
        if len(verdicts) > MOST_SHOWN:
            verdicts = verdicts.loc[verdicts["strength"].where(used, 0).nlargest(MOST_SHOWN).index]
            summary += f" These are the {MOST_SHOWN} strongest; `verdicts` has all."
        shown = verdicts[["prediction", "feature", "verdict", "direction", "strength", "p_adjusted"]]
        shown = shown.assign(p_adjusted=shown["p_adjusted"].map("{:.2g}".format, na_action="ignore"))
        return [blocks.finding(summary), *map(blocks.warning, self.warnings), blocks.Grid("verdicts", shown)]

    def __repr__(self) -> str:
        return "\n".join(blocks.as_lines(self._blocks()))

    def _repr_html_(self) -> str:
        return as_html(self._blocks())


def _decisions(
    results: Results, positive: str | Sequence[str] | None, threshold: float | None, sensitivity: float | None
) -> Iterator[tuple[str, Decided]]:
    """Each model's, with whatever the caller has put in place of the study's choices."""
    state = results.state
    for name in results.audit.verdicts["model"].unique():
        decisions = state.decisions[name].taken
        if positive is not None:
            classes = [
                spell(int(label) if isinstance(label, bool) else label) for label in np.atleast_1d(positive).tolist()
            ]
            decision = Decision(classes=classes, threshold=threshold, sensitivity=sensitivity)
            decisions = [
                decided(state.settings.model(name), state.scores[name], decision, state.names, state.settings.models)
            ]
        elif threshold is not None or sensitivity is not None:
            decisions = [replace(taken, rule=taken.rule.at(threshold, sensitivity)) for taken in decisions]
        yield from ((name, taken) for taken in decisions)


def public(found: Answer, results: Results | None = None) -> AuditResult:
    return AuditResult(found.verdicts.copy(), found.tests.copy(), list(found.warnings), found, results)


def audit(
    table: pd.DataFrame,
    *,
    label: str | Sequence[str],
    predictions: str | Sequence[str],
    features: str | Sequence[str],
    group: str | None = None,
    kinds: Mapping[str, str] | None = None,
    scale: Scale | None = None,
    stands_for: Mapping[str, str | Sequence[str]] | None = None,
    adjust_for: str | Sequence[str] = (),
    tests: str | Sequence[str] | None = None,
    rule: str = "combined",
    alpha: float = 0.01,
    correction: str = "fdr",
    seed: int = 0,
    inputs_cause_label: bool = False,
    blank_labels: Blank | None = None,
    uncertain_labels: Uncertain | None = None,
    n_jobs: int | None = None,
) -> AuditResult:
    """Test whether each prediction depends on each feature, given the true label.

    Args:
        table: A row per sample. Missing values drop out cell by cell.
        label: The true label: classes, a continuous target, or several one-hot or finding columns.
        predictions: Columns of scores. The part of a name before its first colon names the model.
        features: Columns to test.
        group: The id of the lesion or patient, where one has several rows.
        kinds: Overrides a column's kind: numeric, ordinal, category, angle (degrees) or angle:PERIOD.
        scale: Of the scores: "probability", "percentage", "logit", "log-probability", "grade" or "decision". By
            default, as each model's values suggest.
        stands_for: By prediction, the label or labels that it means, where its name does not tell.
        adjust_for: Columns to hold fixed, besides the label.
        tests: Names of tests. By default, those of the rule.
        rule: "combined" for one calibrated p-value a cell, or "majority" for a vote of the tests.
        alpha: The error rate.
        correction: "fdr" (Benjamini-Hochberg), "holm" or "none", over all testable cells.
        seed: Seeds the tests that draw random numbers.
        inputs_cause_label: The model's inputs are causes of the label, as risk factors are, and not signs of it.
            The result then says what that does to its verdicts.
        blank_labels: What an empty label means: "negative", or "missing" (the default), which leaves the row out.
        uncertain_labels: What the label -1 means: "positive", "negative", "missing", or a "class" (the default).
        n_jobs: How many cores to use. By default all; -2 leaves one free.

    Returns:
        A verdict for each prediction and feature.

    Raises:
        InputError: With the cause and the cure, for a missing column or a setting that makes no sense.

    Example:
        >>> result = featureuse.audit(
        ...     table, label="diagnosis", predictions="shortcut:nevus", features="patch_share", group="lesion_id"
        ... )
        >>> result.verdicts["verdict"].item()
        'used'
    """
    rules = Rules.checked(tests, rule, alpha, correction, seed)
    with limited_cores(n_jobs):
        asked = partial(
            Question.checked,
            label=label,
            features=features,
            group=group,
            kinds=kinds,
            adjust_for=adjust_for,
            blank=blank_labels,
            uncertain=uncertain_labels,
        )
        question, notes = one_row_a_sample(asked, table, predictions)
        found = answer(replace(question, inputs_cause_label=inputs_cause_label), rules, to_listener)
        scores, doubts = understood(question, stands_for or {}, scale)
    found = replace(found, scores=scores, warnings=[*notes, *doubts, *found.warnings])
    for message in found.warnings:
        warn(message)
    topics = {name: Wording(name, family=SCORERS[name].topic) for name in found.question.features if name in SCORERS}
    return public(replace(found, names=Names(topics)))
