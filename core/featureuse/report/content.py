"""What a report says, as sections of blocks."""

import platform
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from importlib.metadata import version

import numpy as np
import pandas as pd

from featureuse._base.errors import InputError, counted
from featureuse._base.files import file_hash
from featureuse.analyses.result import drawn
from featureuse.answer import findings, rates, wording
from featureuse.answer.assembly import gate_blocks, heading, main_drivers, with_edits
from featureuse.answer.cell import Cell
from featureuse.answer.summary import Summary, by_decision, summaries
from featureuse.data.images import Unreadable
from featureuse.data.names import uncapitalised
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Chart, Grid
from featureuse.figures.cell import score_against_feature
from featureuse.figures.matrix import EDITED_LEGEND, LEGEND, matrix, pages
from featureuse.independence.methods import TESTS
from featureuse.runner.records import at_once, records
from featureuse.study import saliency
from featureuse.study.assessment import compared
from featureuse.study.dataset import files_behind
from featureuse.study.performance import performance_table
from featureuse.study.results import Results, results_of
from featureuse.study.snapshot import Snapshot
from featureuse.usage import gate, harm, random_check
from featureuse.usage.sentences import impact_in_words
from featureuse.usage.verdicts import USED

Sections = dict[str, list[Block]]
DRIVERS, SUBGROUPS = 6, 6
DETAILED, MOST_SCORES, IMAGES, WIDTH, PICTURE = 2, 28, 6, 700, 88
LIMITS = (
    "A feature that moves with a used one, within labels, is flagged too. Adjusting for the other, or an "
    "intervention, can tell them apart.",
    "“No evidence” is not “unused”. A weak reliance can go unseen, and so can a strong one where the feature hardly "
    "varies within labels.",
    "Where classes exclude each other, their probabilities share one total. A feature that enters one class's score "
    "then moves them all.",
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
    results, found = finished(state), Sections()
    if results:
        found = {
            "Rates in each subgroup": _for_each(results, rates.as_blocks),
            "Is the newer version no worse?": list(_versions(results)),
            "What it relies on": [
                chart for models in by_decision(results).values() if (chart := main_drivers(models, DRIVERS))
            ],
            "What rests on each driver": drawn(at_once(state, "what_if")),
            "Verdicts": list(_matrix(results)),
            "The gate": _for_each(results, gate_blocks),
            "The main concerns in detail": [
                block
                for summary in summaries(results)
                for concern in [concern for concern in summary.concerns if concern.outcome == gate.BEYOND][:DETAILED]
                for block in _cell(Cell(results, concern.prediction, concern.feature), summary, images)
            ],
            "Models": [*_models(results), *drawn(at_once(state, "agreement"))],
            "Classes that use each feature": drawn(at_once(state, "classes")),
        }
    for record in records(state):
        found[record.heading] = (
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
    return {title: section for title, section in found.items() if section}


def _for_each(results: Results, draw: Callable[[Summary], Iterator[Block]]) -> list[Block]:
    parts = ((summary, list(draw(summary))) for summary in summaries(results))
    return [block for summary, part in parts if part for block in (blocks.heading(heading(summary)), *part)]


def _versions(results: Results) -> Iterator[Block]:
    """Each model against the one that it was made from, or else against the first."""
    first = results.audit.verdicts["model"].iloc[0]
    for summary in summaries(results):
        new, old = summary.model.name, summary.model.derived_from or first
        if summary.decided and new != old:
            with suppress(InputError):  # the two take other decisions
                found = compared(results, summary.decided, old)
                yield blocks.heading(f"“{new}” against “{old}”, for {summary.score}")
                yield blocks.finding("{}. {} {}".format(*rates.no_worse(found, new, old, summary.score)))
                yield rates.changes(found, SUBGROUPS)


def _matrix(results: Results) -> Iterator[Block]:
    verdicts, names = results.audit.verdicts, results.audit.names
    scores = results.main_scores(MOST_SCORES)
    drawn_cells = with_edits(results, results.with_drivers(verdicts[verdicts["prediction"].isin(scores)]))
    votes = findings.votes(results.audit) if results.rules.rule == "majority" else None
    yield blocks.finding(f"{findings.tally(verdicts)} {wording.basis(results)}")
    yield blocks.note(findings.circumstances(results))
    if len(scores) < len(results.question.predictions):
        yield blocks.note(f"These are the {len(scores)} scores with the strongest links. The tables have all.")
    for part in pages(drawn_cells, names, WIDTH):
        yield Chart("Matrix", matrix(part, names, votes=votes, width=WIDTH))
    yield blocks.note(findings.about_votes(results.rules) if votes else LEGEND)
    if drawn_cells["edited"].any():
        yield blocks.note(EDITED_LEGEND)
    for name, title in findings.BESIDE.items():
        if (table := results.table(name)) is not None:
            aligned = drawn_cells[["prediction", "feature"]].merge(table)
            yield blocks.heading(title)
            for part in pages(aligned, names, WIDTH):
                yield Chart(title, matrix(part, names, width=WIDTH))
    if (check := results.table("random-check")) is not None:
        yield blocks.finding(random_check.summary(check, results.rules.alpha))


def _cell(cell: Cell, summary: Summary, images: bool) -> Iterator[Block]:
    results, names = cell.results, summary.names
    title = f"{names.score(cell.prediction)}, and {names.within(cell.feature)}"
    yield blocks.heading(title)
    yield blocks.finding(f"{cell.verdict['finding']} {cell.as_driver}")
    yield blocks.note(f"{cell.gate_note} From {cell.verdict['n']:,} {names.samples}. {cell.verdict['note']}")
    yield Chart(title, score_against_feature(results.audit, *cell.key))
    if summary.calls:
        impact = harm.impact(results.question, summary.calls, cell.feature, names)
        yield blocks.finding(f"{wording.operating_point(summary)} {wording.cost(summary, cell.feature, whole=True)}")
        yield Grid("impact", impact_in_words(impact, cell.title))
    if images and len(cell.samples):
        rows, state = np.concatenate(list(cell.ends(IMAGES // 2).values())), results.state
        with suppress(Unreadable):
            figure = saliency.saliency_panel(
                state, [cell.model], cell.target, rows.tolist(), saliency.MapStyle(), PICTURE
            )
            yield Chart(f"Images for {title}", figure, private=True)
            yield blocks.note("From left to right: " + ", then ".join(map(uncapitalised, cell.ends(1))) + ".")


def _models(results: Results) -> Iterator[Block]:
    """On the rows that were tested."""
    state = results.state
    table = performance_table(state, results.rows)
    for name, reason in state.performance.items():
        if isinstance(reason, str):
            yield blocks.note(f"{name}: {reason}")
    for model in (model for model in state.settings.models if model.network and model.network.assumed):
        assert model.network
        yield blocks.note(f"Assumed of '{model.name}': {' '.join(model.network.assumptions)}")
    if "Accuracy" in table:
        overall = table.dropna(subset="Accuracy").groupby("Model", sort=False, as_index=False)
        yield Grid(
            "models",
            overall[["Samples", "Accuracy", "Balanced accuracy", "AUC"]].mean().rename(columns={"AUC": "Mean AUC"}),
        )
    if len(table):
        # Rates stand in the answer, beside their decision.
        left_out = ["Accuracy", "Balanced accuracy", "Samples", "Sensitivity", "Specificity", "Threshold"]
        each = table.drop(columns=left_out, errors="ignore").dropna(axis=1, how="all")
        each = each.groupby("Model", sort=False).head(MOST_SCORES)
        yield Grid("scores", each.assign(Score=each["Score"].map(state.names.label)))


def _methods(results: Results) -> str:
    settings, rules, verdicts = results.state.settings, results.rules, results.audit.verdicts
    rule = "were combined into one p-value a pair" if rules.rule == "combined" else "decided by majority"
    grouped = (
        f" Rows with the same {settings.data.group} were treated as dependent."
        if settings.data.group
        else " Rows were treated as independent."
    )
    return (
        f"We tested whether each of {verdicts['prediction'].nunique()} scores depends on each of "
        f"{verdicts['feature'].nunique()} features given the true label "
        f"({', '.join(settings.data.label)}), following Reimers (2023), with FeatureUse {version('featureuse')}, on "
        f"up to {verdicts['n'].max():,} samples. "
        f"The tests ({'; '.join(TESTS[name].title for name in rules.tests)}) {rule}.{grouped} {wording.basis(results)} "
        "A feature "
        f"counts as used at a level of {rules.alpha:g}, with "
        f"{CORRECTIONS[rules.correction]} over the {verdicts['p_value'].notna().sum():,} testable pairs; "
        f"{(verdicts['verdict'] == USED).sum():,} were. Drivers were found by stepwise selection within labels, with "
        "Bonferroni's correction over the features, and their shares are Shapley values. Effect sizes are rank "
        "correlations within labels, and the share of within-label variance that a curve explains. Missing values "
        f"were dropped pair by pair. {findings.circumstances(results)}"
    )


def _provenance(state: Snapshot, results: Results | None) -> list[Block]:
    study, settings = state.study, state.settings
    files = [file for table in settings.tables for file in files_behind(study, table)]
    files += [file for network in settings.networks for file in network.with_paths(study.path).contents()]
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
                "Label, group, filter and test settings have been tried in "
                f"{counted(results.variants_tried, 'variant')}."
            ),
        ]
    table = pd.DataFrame(hashes.items(), columns=["File", "SHA-256, first half"])
    return [*result, Grid("files", table)] if hashes else result
