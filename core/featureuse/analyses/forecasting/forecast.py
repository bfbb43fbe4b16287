"""What the study's models will do at another site, from its images or scores."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse._base.errors import InputError
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import Options
from featureuse.analyses.result import Frame, Result, draw
from featureuse.analyses.task import Task
from featureuse.data.images import Unreadable, thumbnail
from featureuse.data.kinds import infer_kind
from featureuse.data.names import Names
from featureuse.figures import blocks, outlook
from featureuse.figures.blocks import Block
from featureuse.storage.settings import Model
from featureuse.study.features import kind_of
from featureuse.study.other_site import GROUP, dataset_at, measured_at
from featureuse.study.snapshot import Snapshot
from featureuse.usage.forecasting import NewRows, Outlook
from featureuse.usage.sites import SharedLevels, arrived, months_of, shared_levels
from featureuse.usage.subgroups import MOST_LEVELS

MONTH = "(month)"
PICTURES, SIDE = 6, 200  # of each site; in pixels


class SiteOptions(Options):
    new_images: str | None = Field(None, title="Its folder of images")
    new_table: str | None = Field(
        None, title="Its table", description="With columns named as in the study: features, patients, scores, labels."
    )
    new_masks: str | None = Field(None, title="Its folder of masks")
    date: str | None = Field(None, title="Its column of dates", description="For a forecast by month.")


class SiteResult(Result[SiteOptions]):
    """Each table but the first has the `model` and the `decision`, and otherwise is as `featureuse.forecast` gives."""

    values: Frame
    """A row per sample of the other site, with its scores and features."""
    rates: Frame = Field(default_factory=pd.DataFrame)
    differences: Frame = Field(default_factory=pd.DataFrame)
    by_month: Frame = Field(default_factory=pd.DataFrame)
    drawing: list[Any] = Field(default_factory=list, exclude=True)


def run(task: Task, options: SiteOptions) -> SiteResult:
    site = dataset_at(task.state, options.new_table, options.new_images, options.new_masks)
    months = {MONTH: months_of(site.column(options.date))} if options.date else {}
    values, warnings = measured_at(task.state, site, task.progress, task.machine)
    return SiteResult(values=values.assign(**months), warnings=warnings)


def levels_in(state: Snapshot, there: pd.DataFrame) -> dict[str, SharedLevels]:
    """A date is always new, and what is derived from a score cannot explain it."""
    levels = {}
    for name in state.feature_names:
        part, column = state.feature(name), state.column(name)
        if not (part.origin.models or column.first_date or len(column.levels) > MOST_LEVELS):
            kind = kind_of(state.dataset, state.settings.feature(name)) or infer_kind(part.values[name])
            levels[name] = shared_levels(part.values[name], there.get(name), kind, state.names.wording(name))
    return levels


def count(task: Task, options: SiteOptions, result: SiteResult) -> dict[str, Any]:
    state, values = task.state, result.values
    levels, drawing, warnings = levels_in(state, values), list[Block](), list(result.warnings)
    tables: dict[str, list[pd.DataFrame]] = {"rates": [], "differences": [], "by_month": []}
    pictured = False
    for model in (model for model in _working(state, None) if set(model.columns) <= set(values)):
        for taken in state.decisions[model.name].taken:
            positive = [*taken.rule.positive, *taken.decision.classes]
            labelled, is_case, doubts = arrived(
                values, state.settings.data.label, state.dataset.labels, positive, state.dataset.kinds
            )
            scores = taken.rule.score(values[model.columns].astype(float))
            new = NewRows(scores, values[GROUP].to_numpy(np.intp), labelled, is_case, values.get(MONTH))
            found = Outlook(
                taken.rule.calls(), state.groups.to_numpy(), new, levels, taken.condition, taken.decision.require
            )
            drawing.append(blocks.heading(f"{model.name}: {taken.condition}"))
            try:
                drawing += outlook.as_blocks(found, state.names)
            except InputError as obstacle:
                drawing.append(blocks.warning(f"Cannot forecast. {obstacle}"))
                continue
            if not pictured and (pictures := list(_pictures(state, options, found))):
                drawing, pictured = [*drawing, *pictures], True
            warnings += doubts
            for name, parts in tables.items():
                table = getattr(found, name).drop(columns="code", errors="ignore")
                parts.append(table.assign(model=model.name, decision=taken.condition))
    if not drawing:
        drawing = [blocks.warning("No model takes a decision, so there is nothing to forecast. Set one on Results.")]
    joined = {name: pd.concat(parts, ignore_index=True) if parts else pd.DataFrame() for name, parts in tables.items()}
    return {**joined, "drawing": drawing, "warnings": list(dict.fromkeys(warnings))}


def _pictures(state: Snapshot, options: SiteOptions, found: Outlook) -> Iterator[Block]:
    """At the level that differs most or, where the features do not explain the shift, of any rows."""
    if not (options.new_images and state.settings.data.images):
        return
    with suppress(InputError, Unreadable):  # its images have moved
        there = dataset_at(state, options.new_table, options.new_images, None).files["image"]
        sites = {"Here": state.dataset.files["image"].where(~np.isnan(found.calls.scores)), "There": there}
        phrase = ""
        if len(found.differences) and not found.found.misfit:
            row = found.differences.iloc[0]
            levels, phrase = found.levels[row["feature"]], f", {row['level']}"
            sites = {"Here": sites["Here"][levels.here == row["code"]], "There": there[levels.there == row["code"]]}
        for name, paths in sites.items():
            chosen = paths.dropna().sample(frac=1, random_state=0).head(PICTURES)
            yield blocks.pictures([thumbnail(path, SIDE) for path in chosen], [f"{name}{phrase}"] * len(chosen))


def _working(state: Snapshot, _: Model | None) -> list[Model]:
    return [model for model in state.settings.models if model.name not in state.errors]


@draw.register
def _blocks(result: SiteResult, names: Names) -> Iterator[Block]:
    yield from result.drawing


KIND = Kind(
    name="forecast",
    title="Forecast",
    description="Forecasts what each model will do at another site, from its images or scores. It needs no labels. "
    "Once its table has them, the truth stands beside the forecast.",
    options=SiteOptions,
    result=lambda _: SiteResult,
    run=run,
    subject=(),
    needs=None,
    of_model=False,
    models=_working,
    all_features=True,
    count=count,
)
