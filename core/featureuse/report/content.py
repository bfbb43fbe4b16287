"""What a report says, as sections of blocks."""

import platform
from contextlib import suppress
from datetime import date
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from featureuse._base.errors import InputError
from featureuse._base.files import file_hash
from featureuse.analyses.records import at_once, records
from featureuse.analyses.result import drawn
from featureuse.data.images import Unreadable, thumbnail
from featureuse.data.layouts import LAYOUTS
from featureuse.data.proposals import propose_threshold
from featureuse.data.scores import Score
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Chart, Grid
from featureuse.figures.cell import score_against_feature
from featureuse.figures.matrix import LEGEND, matrix, pages
from featureuse.independence.methods import TESTS
from featureuse.models.performance import Performance
from featureuse.study import findings, saliency
from featureuse.study.columns import located
from featureuse.study.results import Results, results_of
from featureuse.study.snapshot import Snapshot
from featureuse.usage import details, gate, random_check
from featureuse.usage.sentences import impact_in_words
from featureuse.usage.verdicts import USED

Sections = dict[str, list[Block]]
DETAILED, IMAGES, WIDTH = 3, 6, 700
LIMITS = (
    "A feature that moves with a used one, within labels, is flagged too. Adjusting for the other, or an "
    "intervention, can tell them apart.",
    "“No evidence” is not “unused”. A weak reliance can go unseen, and so can a strong one where the feature hardly "
    "varies within labels.",
    "Probabilities share one total, so a feature that enters one class's score moves them all.",
    "The test assumes that the label causes the input, as a disease causes its picture. Otherwise, and after a "
    "filter that both feature and score influence, it can find a link where there is no use.",
    "For data that the model never received, such as age, “used” means that the score tracks it through something in "
    "the image.",
    "The verdicts hold for data like this, and for rows that the model was not trained on.",
)
CORRECTIONS = {"fdr": "the Benjamini-Hochberg procedure", "holm": "Holm's procedure", "none": "no correction"}


def finished(state: Snapshot) -> Results | None:
    """None for a study of analyses alone."""
    if not state.testable:
        if not state.settings.analyses:
            raise InputError("There is nothing to report yet. Add a model and a feature.")
        return None
    if state.pending or results_of(state).missing:
        raise InputError("The results are not up to date. Run the tests first.")
    return results_of(state)


def sections(state: Snapshot, images: bool) -> Sections:
    results, found = finished(state), {}
    if results:
        found = {
            "Findings": _findings(results),
            "Verdicts": _matrix(results),
            "The strongest cells": [
                block
                for _, cell in findings.strongest(results.audit.verdicts).head(DETAILED).iterrows()
                for block in _cell(results, cell, images)
            ],
            "Models": [*_models(state), *drawn(at_once(state, "agreement"))],
            "Classes that use each feature": drawn(at_once(state, "classes")),
        }
    for record in records(state):
        found[record.title] = (
            drawn(record.result)
            if record.result
            else [blocks.warning(record.failure or "This has not been computed for the current inputs.")]
        )
    found["Robustness"] = drawn(at_once(state, "robustness"))
    if results:
        found |= {
            "Limits of the method": [*map(blocks.finding, LIMITS)],
            "Methods": [blocks.finding(_methods(results))],
        }
    found["To repeat this"] = _provenance(state, results)
    return {title: own for title, own in found.items() if own}


def _findings(results: Results) -> list[Block]:
    used = findings.strongest(results.audit.verdicts)
    result: list[Block] = [*map(blocks.warning, results.warnings)]
    result += [blocks.warning(f"'{name}' is left out. {message}") for name, message in results.state.errors.items()]
    for role, own in used.groupby("role", sort=False):
        result += [blocks.heading(findings.HEADINGS[role]), *map(blocks.finding, own["finding"])]
    if unseen := (findings.nothing_used if used.empty else findings.gaps)(results.audit.verdicts):
        result.append(blocks.finding(unseen))
    if (check := results.table("random-check")) is not None:
        result.append(blocks.finding(random_check.summary(check, results.rules.alpha)))
    return [*result, blocks.note(findings.circumstances(results))]


def _matrix(results: Results) -> list[Block]:
    verdicts, tolerance = results.against_tolerance(results.audit.verdicts), results.state.settings.audit.tolerance
    result = [
        Chart("Matrix", matrix(part, results.audit.names, width=WIDTH))
        for part in pages(verdicts, results.audit.names, WIDTH)
    ]
    below = (verdicts["gate"] == gate.BELOW).groupby([verdicts["model"], verdicts["title"]], sort=False).all()
    words = "; ".join(f"{title} in '{model}'" for model, title in below.index[below])
    return [
        *result,
        blocks.note(LEGEND),
        blocks.finding(f"Shown to be below the tolerance of {tolerance:g} in every score: {words or 'nothing'}."),
        Grid("verdicts", verdicts, shown=False),
    ]


def _cell(results: Results, cell: pd.Series, images: bool) -> list[Block]:
    question, key = results.question, (cell["prediction"], cell["feature"])
    figure = score_against_feature(results.audit, *key)
    interval = (
        f"Correlation {cell['correlation']:+.2f} (95% interval {cell['correlation_low']:+.2f} to "
        f"{cell['correlation_high']:+.2f}). "
    )
    result: list[Block] = [
        blocks.heading(f"{cell['prediction']} and {cell['title']}"),
        blocks.finding(
            interval
            * pd.notna(cell["correlation"])
            + f"It explains {cell['explained']:.1%} of the variation within labels, in {cell['n']:,} samples (adjusted "
            f"p = {cell['p_adjusted']:.2g}). {cell['note']}"
        ),
        Chart(f"{cell['prediction']} and {cell['title']}", figure),
        Grid(
            "by-label",
            details.by_label(question, *key).set_axis(
                ["Label", "Samples", "Correlation", "From", "To", "Explained"], axis=1
            ),
        ),
    ]
    with suppress(InputError):  # it needs a score that stands for a label
        threshold = propose_threshold(question.predictions[key[0]])
        positive = results.state.labels_meant(*Score.of(key[0]))
        impact = details.impact(question, *key, threshold, positive)
        result.append(blocks.note(f"By {cell['title']}, calling a score of {threshold:g} or more positive:"))
        result.append(Grid("impact", impact_in_words(impact, cell["title"])))
    return result + (_pictures(results, cell) if images else [])


def _pictures(results: Results, cell: pd.Series) -> list[Block]:
    state, (_, column, chosen) = results.state, details.cell(results.question, cell["prediction"], cell["feature"])
    values = pd.Series(column.values, results.question.table.index)[chosen]
    values = (
        values[state.dataset.files["image"][values.index].notna()]
        .sample(frac=1, random_state=0)
        .sort_values(kind="stable")
    )
    ends, model, result = (
        pd.concat([values.head(IMAGES // 2), values.tail(IMAGES // 2)]),
        state.model(cell["model"]),
        list[Block](),
    )
    with suppress(Unreadable):
        result.append(
            blocks.pictures(
                map(thumbnail, state.dataset.files["image"][ends.index]),
                [f"{cell['title']}: {column.spell(one)}" for one in ends],
            )
        )
    maps, target = {}, Score.of(cell["prediction"]).target
    for place, row in enumerate(ends.index, 1):
        with suppress(InputError):
            maps[f"Grad-CAM of image {place}"] = saliency.overlay(state, model, target, row, "gradcam").picture
    return [*result, blocks.pictures(maps.values(), maps)]


def _models(state: Snapshot) -> list[Block]:
    rows = [
        (name, one.n, one.accuracy, one.balanced_accuracy, one.auc)
        for name, one in state.performance.items()
        if isinstance(one, Performance)
    ]
    result: list[Block] = [
        Grid("models", pd.DataFrame(rows, columns=["Model", "Samples", "Accuracy", "Balanced accuracy", "Mean AUC"]))
    ] * bool(rows)
    for name, one in state.performance.items():
        if isinstance(one, Performance):
            result.append(blocks.note(f"{name}: {one.about_auc}"))
        else:
            result += [
                blocks.heading(name),
                blocks.note(one) if isinstance(one, str) else Grid("scores", one.table),
            ]
    return result


def _methods(results: Results) -> str:
    settings, rules, verdicts = results.state.settings, results.rules, results.audit.verdicts
    rule = "were combined into one p-value a pair" if rules.rule == "combined" else "decided by majority"
    grouped = (
        f" Rows with the same {settings.data.group} were treated as dependent."
        if settings.data.group
        else " Rows were treated as independent."
    )
    adjusted = f" The tests also adjusted for {', '.join(settings.audit.adjust_for)}." * bool(settings.audit.adjust_for)
    return (
        f"We tested whether each of {verdicts['prediction'].nunique()} scores depends on each of "
        f"{verdicts['feature'].nunique()} features given the true label "
        f"({', '.join(settings.data.label)}), following Reimers (2023), with FeatureUse {version('featureuse')}, on "
        f"up to {verdicts['n'].max():,} samples. "
        f"The tests ({'; '.join(TESTS[name].title for name in rules.tests)}) {rule}.{grouped}{adjusted} A feature "
        f"counts as used at a level of {rules.alpha:g}, with "
        f"{CORRECTIONS[rules.correction]} over the {verdicts['p_value'].notna().sum():,} testable pairs; "
        f"{(verdicts['verdict'] == USED).sum():,} were. Effect sizes are rank correlations "
        "within labels, and the share of within-label variance that a curve explains. Missing values were dropped "
        f"pair by pair. {findings.circumstances(results)}"
    )


def _provenance(state: Snapshot, results: Results | None) -> list[Block]:
    study, settings, files = state.study, state.settings, list[Path]()
    for table in [
        *settings.data.tables,
        *(one.scores.table for one in settings.models if one.scores and one.scores.table),
    ]:
        files += (
            LAYOUTS.pick(table.layout).reader.sources(study.path(table.path))
            if table.layout
            else [study.path(table.path)]
        )
    files += [file for one in settings.models if one.network for file in located(study, one.network).contents()]
    hashes = {study.stored(file): file_hash(file) for file in files if file.is_file()}
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas", "torch", "timm"))
    result: list[Block] = [
        blocks.finding(
            f"Made on {date.today()} with FeatureUse {version('featureuse')}, Python {platform.python_version()}, "
            f"{libraries}. The seed is {settings.seed}."
        )
    ]
    if results:
        dataset, verdicts = state.dataset, results.audit.verdicts
        hashes["(ids, labels, groups, images and masks together)"] = state.data_key
        counts = {
            "In the tables": len(dataset.frame),
            "Without a label": (dataset.labels.codes < 0).sum(),
            "Labelled, but trained on or without a score": (dataset.labels.codes >= 0).sum() - len(state.table),
            "Filtered out": len(state.table) - len(results.question.table),
            "Audited": len(results.question.table),
        }
        lacking = verdicts.groupby("title", sort=False)["missing"].min()
        counts |= {f"Left out of the tests of {title}": count for title, count in lacking[lacking > 0].items()}
        counts["Most left out of one cell"] = verdicts["missing"].max()
        result += [
            Grid("rows", pd.DataFrame(counts.items(), columns=["Rows", "Count"])),
            blocks.finding(
                f"{results.variants_tried} variant(s) of label, group, filter and test settings have been tried."
            ),
        ]
    table = pd.DataFrame(hashes.items(), columns=["File", "SHA-256, first half"])
    return result + [Grid("files", table)] * bool(hashes)
