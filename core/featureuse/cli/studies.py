"""`featureuse run`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

import featureuse
from featureuse._base.cluster import Machine
from featureuse._base.errors import InputError, counted
from featureuse._base.parallel import limited_cores
from featureuse._base.progress import say
from featureuse.answer import findings
from featureuse.answer.assembly import all_warnings
from featureuse.answer.summary import summaries_of
from featureuse.cli.assess import EXIT_CODES
from featureuse.cli.audit import gate_code
from featureuse.cli.console import Device, Jobs, Scheduler, Trust
from featureuse.evaluation.criteria import UNDECIDED
from featureuse.runner.records import records
from featureuse.runner.run import compute, require_whole
from featureuse.storage.folder import StudyFolder
from featureuse.study.models import trust_all
from featureuse.study.results import current_results
from featureuse.study.snapshot import Snapshot
from featureuse.usage import random_check

StudyArgument = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's folder.")]


def run(
    study: StudyArgument,
    device: Device = "auto",
    scheduler: Scheduler = None,
    trust: Trust = False,
    n_jobs: Jobs = None,
    gated: Annotated[
        bool, typer.Option("--gate", help="Exit 3 if an unwanted feature is used beyond the tolerance, 4 if undecided.")
    ] = False,
    criteria: Annotated[
        bool, typer.Option("--criteria", help="Exit 3 if a model does not meet the criteria, 4 if that is not shown.")
    ] = False,
    retry: Annotated[bool, typer.Option(help="Try analyses again that failed or were cancelled.")] = True,
) -> None:
    """Compute all that a study lacks, and write its tables into STUDY/results."""
    opened = StudyFolder.open(study)
    unwanted = [feature.name for feature in opened.settings().features if feature.role == "unwanted"]
    if gated and not unwanted:
        raise InputError('The gate needs a feature with the role "unwanted". Confirm the roles on the Results page.')
    if criteria and not any(decision.require for decision in opened.settings().decision):
        raise InputError("The study has no criteria. Set floors on the Results page, or as `require` of a decision.")
    if trust:
        trust_all(opened)
    with limited_cores(n_jobs):
        print_findings(state := compute(opened, Machine(device, scheduler), retry=retry))
        codes = [EXIT_CODES[outcome] for outcome in _outcomes(state)] if criteria else []
        if gated:
            codes.append(gate_code(featureuse.Study(study).result.gate(unwanted)))
    raise typer.Exit(min(filter(None, codes), default=0))


def _outcomes(state: Snapshot) -> Iterator[str]:
    """A model that cannot take a decision has not shown that it meets its floors."""
    results = current_results(state)
    for model in state.settings.models:
        found = [summary for summary in summaries_of(results, model.name) if summary.outcome]
        yield from (str(summary.outcome) for summary in found)
        if len(found) < sum(bool(decision.require) for decision in state.settings.decision):
            yield UNDECIDED


def print_findings(state: Snapshot) -> None:
    """What could be computed is printed before any part's error is raised."""
    lines = []
    if state.testable:
        results = current_results(state)
        verdicts = results.audit.verdicts
        lines = [
            featureuse.Study(state.study.folder).summary,
            "",
            findings.tally(verdicts),
            *verdicts["trained_on"].unique(),
        ]
        if (check := results.table("random-check")) is not None:
            lines.append(random_check.summary(check, results.rules.alpha))
        lines.append(f"The tables are in {state.study.folder / 'results'}")
        for message in all_warnings(results):
            say(f"Warning: {message}")
    elif not (state.settings.analyses or state.errors):
        lines = ["The study is up to date. There is nothing to test until it has a model and a feature."]
        if state.feature_names and not state.settings.models:
            lines = [
                "There is no model yet. The data invites these shortcuts:",
                featureuse.Study(state.study.folder).summary,
            ]
    for record in records(state):
        if record.result:
            lines += ["", record.heading, repr(record.result), f"Its tables are in {record.folder}"]
    if len(state.problems):
        say(
            f"{counted(state.problems['id'].nunique(), 'sample lacks', 'samples lack')} a value. See "
            "results/problems.csv."
        )
    typer.echo("\n".join(lines))
    require_whole(state)
