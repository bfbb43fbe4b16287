"""What the side-by-side page and the report say about several models."""

from collections.abc import Iterable
from functools import lru_cache

import pandas as pd

from featureuse.features.options import Object
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block, Table
from featureuse.study.analyses.records import Record, records
from featureuse.study.columns import Computed, cached
from featureuse.study.results import Results
from featureuse.study.snapshot import Snapshot
from featureuse.usage import contrasts

MANY_CLASSES = 3
WORDS = {"correlation": "Correlation", "explained": "Variation explained"}


@lru_cache(maxsize=16)
def differences(results: Results, first: str, second: str) -> list[Block]:
    table = contrasts.differences(results.question, first, second)
    titles = dict(zip(results.audit.verdicts["feature"], results.audit.verdicts["title"], strict=True))
    table = table.assign(feature=table["feature"].map(titles), measure=table["measure"].map(WORDS))
    clear = table.loc[(table["low"] > 0) | (table["high"] < 0), "feature"].unique()
    figure = charts.curves(table, "feature", "difference", "measure", joined=False, levels={"The same": 0})
    return [
        blocks.finding(
            f"“{first}” and “{second}” "
            + (f"differ in their use of {', '.join(clear)}." if len(clear) else "do not clearly differ.")
        ),
        blocks.chart(
            f"{second} minus {first}", figure.update_layout(scattermode="group", scattergap=0.6, xaxis_title=None)
        ),
        blocks.note("On the rows that both have. The 95% intervals are not corrected for their number."),
        blocks.table("differences", table, shown=False),
    ]


def agreement(results: Results) -> list[Block]:
    table = contrasts.agreement(results.audit.verdicts, {one.name: one.tags for one in results.state.settings.models})
    if not table["Comparisons"].any():
        return []
    return [
        blocks.note(
            "1 means that models with the same value of the tag use the same features, and 0 that they split evenly."
        ),
        blocks.table("agreement", table),
    ]


@lru_cache(maxsize=4)
def classes_using(results: Results) -> list[Block]:
    """On logits where they are known, since probabilities share one total and all move together."""
    state, parts, on_scores = results.state, [], []
    for model in state.settings.models:
        part = state.models[model.name]
        if len(model.classes) < MANY_CLASSES or not isinstance(part, Computed):
            continue
        values = part.values
        if model.network and model.network.copies == 1 and part.store and part.keys is not None:
            raw = cached(part.store, part.keys, values.notna().all(axis=1).to_numpy())[0]
            values = raw.drop(columns="problem", errors="ignore").astype(float).set_axis(values.columns, axis=1)
        else:
            on_scores.append(model.name)
        parts.append(results.of_scores(values.loc[state.table.index, model.tested_columns]).assign(model=model.name))
    if not parts:
        return []
    counts = contrasts.classes_using(_own_objects(pd.concat(parts, ignore_index=True), state))
    counts["classes"] = counts["used"].astype(str) + " of " + counts["tested"].astype(str)
    wide = (
        counts.pivot_table("classes", "title", "model", aggfunc="first", sort=False)
        .rename_axis(index="Feature")
        .reset_index()
    )
    note = f" Of {', '.join(on_scores)} only scores are known, and a feature that enters one class moves them all."
    return [blocks.table("classes-using", wide), blocks.note("Counted on the raw outputs." + note * bool(on_scores))]


def _table(record: Record, name: str) -> pd.DataFrame | None:
    return next((one.frame for one in record.blocks or [] if isinstance(one, Table) and one.name == name), None)


def robustness(states: Iterable[Snapshot]) -> list[Block]:
    """Every attack's success against its size and, where the model's τ⁰ is known, against η."""
    states, curves = list(states), []
    for state in states:
        taus = {
            one.analysis.model: table["τ⁰"].iloc[-1]
            for one in records(state, "tau0")
            if (table := _table(one, "tau0")) is not None
        }
        for record in records(state, "attack"):
            if (curve := _table(record, "success-curve")) is not None:
                name = f"{state.settings.name}: " * (len(states) > 1) + record.title.partition(": ")[2]
                eta = curve["length"] / taus.get(record.analysis.model, float("nan"))
                curves.append(
                    pd.DataFrame({"Attack": name, "ε": curve["length"], "η": eta, "Fooled": curve["success"]})
                )
    if not curves:
        return []
    table = pd.concat(curves)
    result: list[Block] = [
        blocks.chart(
            f"Success against {title}", charts.curves(own, axis, "Fooled", "Attack").update_traces(line_shape="hv")
        )
        for axis, title in (("ε", "ε, the change's length in 1/255"), ("η", "η = ε / τ⁰"))
        if len(own := table.dropna(subset=axis))
    ]
    lacking = [blocks.note("An attack shows against η once its model's τ⁰ is measured.")] * bool(
        table["η"].isna().any()
    )
    shortest = blocks.note("PGD and FGSM also run at a quarter and a half of their size. The shortest success counts.")
    return [*result, shortest, *lacking, blocks.table("robustness", table, shown=False)]


def _own_objects(verdicts: pd.DataFrame, state: Snapshot) -> pd.DataFrame:
    """Where objects are named like classes, each counts for its own class alone, and all share a row per measure."""
    classes = verdicts["prediction"].str.partition(":")[2]
    objects = {
        one.name: Object(**one.options)
        for one in state.settings.features
        if one.scorer == "object" and one.options["category"] in set(classes)
    }
    category = verdicts["feature"].map({name: one.category for name, one in objects.items()})
    titles = verdicts["feature"].map({name: f"Its own object: {one.measure}" for name, one in objects.items()})
    return verdicts.assign(title=titles.where(titles.notna(), verdicts["title"]))[
        category.isna() | (category == classes)
    ]
