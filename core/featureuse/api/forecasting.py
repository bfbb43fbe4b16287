"""`featureuse.forecast`, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from featureuse._base.errors import InputError, unknown
from featureuse._base.progress import warn
from featureuse.api.assessing import rule_among
from featureuse.data.columns import plain_columns
from featureuse.data.findings import shared_finding
from featureuse.data.kinds import numbers_of
from featureuse.data.names import Names, joined
from featureuse.evaluation import criteria
from featureuse.evaluation.scales import Scale
from featureuse.figures import blocks, outlook
from featureuse.figures.html import as_html
from featureuse.figures.style import TEMPLATE
from featureuse.usage.cautions import about_rows
from featureuse.usage.forecasting import NewRows, Outlook
from featureuse.usage.question import OneOrMore, Question, group_codes, names_of
from featureuse.usage.sites import arrived, months_of, shared_levels


@dataclass(frozen=True, eq=False)
class ForecastResult:
    """What a decision will do at another site. It is never true, since only labels can show that a floor is met."""

    warnings: list[str]
    """What can make the figures wrong. One that starts with "Cannot forecast" voids them."""
    _outlook: Outlook = field(repr=False)

    @property
    def outcome(self) -> str:
        """ "cannot forecast", "forecast to fall short", "forecast to reach it" or "undecided"."""
        return self._outlook.outcome

    @property
    def rates(self) -> pd.DataFrame:
        """A row per `measure`: the forecast `value` from `low` to `high`, the `validated` one and the `observed`."""
        return self._outlook.rates.copy()

    @property
    def differences(self) -> pd.DataFrame:
        """A row per feature: a `level`'s share `here` and `there`, and what that does to the rates. Largest first."""
        return self._outlook.differences.drop(columns="code")

    @property
    def by_month(self) -> pd.DataFrame:
        """The `rates` in each `month`. It is empty without a `date`."""
        return self._outlook.by_month.copy()

    def plot(self) -> go.Figure:
        """Draw the validated, forecast and observed rates side by side.

        Returns:
            A Plotly figure.

        Example:
            >>> figure = featureuse.forecast(
            ...     table, table, label="diagnosis", prediction="fair:melanoma", features="patch_share"
            ... ).plot()
        """
        return outlook.figure(self._outlook.rates).update_layout(template=TEMPLATE)

    def __bool__(self) -> bool:
        return False

    def _blocks(self) -> list[blocks.Block]:
        return list(dict.fromkeys([*map(blocks.warning, self.warnings), *outlook.as_blocks(self._outlook, Names())]))

    def __repr__(self) -> str:
        return "\n".join(blocks.as_lines(self._blocks()))

    def _repr_html_(self) -> str:
        return as_html(self._blocks(), charts=False)


def forecast(
    table: pd.DataFrame,
    new: pd.DataFrame,
    *,
    label: OneOrMore,
    prediction: OneOrMore,
    features: OneOrMore,
    positive: OneOrMore | None = None,
    threshold: float | None = None,
    group: str | None = None,
    require: Mapping[str, float] | None = None,
    date: str | None = None,
    scale: Scale | None = None,
    kinds: Mapping[str, str] | None = None,
) -> ForecastResult:
    """Forecast a decision's rates at a site that has scores and features, but no labels yet.

    Args:
        table: A row per labelled sample, from where the model was validated.
        new: A row per sample of the other site, with the same columns. Any labels are only set beside the forecast.
        label: The true label: one column, or one per class or finding.
        prediction: The score that decides, or several whose sum does.
        features: What the model may rely on, and what may differ between the sites.
        positive: The label or labels that it looks for. By default, those that the scores are named after.
        threshold: Scores from here up are positive. By default, the middle of their scale.
        group: The id of the patient or lesion, where one has several rows.
        require: Floors for "sensitivity", "specificity", "ppv" or "npv".
        date: A column of `new`, for a forecast by month.
        scale: Of the scores, as for `audit`.
        kinds: Overrides a column's kind, as for `audit`.

    Returns:
        The `rates`, the `differences` and the `outcome`.

    Raises:
        InputError: With the cause and the cure.

    Example:
        >>> found = featureuse.forecast(
        ...     table, table[table["patch_share"] > 0].drop(columns="diagnosis"), label="diagnosis",
        ...     prediction="shortcut:melanoma", threshold=0.5, features="patch_share", group="lesion_id",
        ... )
        >>> found.differences["feature"].to_list()
        ['patch_share']
    """
    floors, columns = criteria.checked_floors(require), list(names_of(prediction))
    question = Question.checked(table, label, columns, features, group, kinds, (), needs_features=False)
    for message in question.unreadable.values():
        raise InputError(message)
    if not isinstance(new, pd.DataFrame) or new.empty:
        raise InputError("`new` must be a pandas DataFrame with a row for each sample of the other site.")
    new = plain_columns(new)[0].reset_index(drop=True)
    for name in (name for name in [*columns, *question.features, *filter(None, [date])] if name not in new):
        raise unknown("column of the new table named", name, new.columns)
    rule, warnings = rule_among(question, columns, positive, scale, threshold)
    classes = shared_finding(rule.positive)
    labelled, is_case, about_labels = arrived(
        new, question.label_columns, question.labels, [*rule.positive, *classes], kinds or {}
    )
    if group is not None and group not in new:
        warnings.append(f"The new table has no '{group}', so its rows are taken as independent.")
    values = {name: numbers_of(new[name]) if name in columns else np.nan for name in rule.model.values}
    rows = NewRows(
        rule.score(pd.DataFrame(values)),
        group_codes(new[group]) if group is not None and group in new else np.arange(len(new)),
        labelled,
        is_case,
        months_of(new[date]) if date else None,
    )
    levels = {
        name: shared_levels(question.table[name], new[name], (kinds or {}).get(name), Names().wording(name))
        for name in question.features
    }
    groups = np.arange(len(table)) if question.groups is None else question.groups
    condition = "positive" if rule.positive == ["1"] else joined(classes, "or")
    found = Outlook(rule.calls(), groups, rows, levels, condition, floors)
    warnings = [*outlook.warnings_of(found, Names()), *warnings, *about_rows(question), *about_labels]
    for message in warnings:
        warn(message)
    return ForecastResult(warnings, found)
