"""`featureuse run`."""

from pathlib import Path
from typing import Annotated

import typer

from featureuse._base.cluster import HERE, Machine
from featureuse._base.errors import InputError
from featureuse._base.progress import Progress
from featureuse.cli.console import Device, Scheduler, Trust, progress_bar, say
from featureuse.models import trust as trusting
from featureuse.models.formats import code_files
from featureuse.study.folder import Study
from featureuse.study.jobs import Job
from featureuse.usage import random_check
from featureuse.usage.verdicts import USED

StudyFolder = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's folder.")]


def run(study: StudyFolder, device: Device = "auto", scheduler: Scheduler = None, trust: Trust = False) -> None:
    """Compute all that a study lacks, and write its tables into STUDY/results."""
    opened = Study.open(study)
    for network in (model.network for model in opened.settings().models if model.network and trust):
        for file in code_files(network):
            trusting.grant(opened.path(file))
    with progress_bar() as bar, Job(opened.folder).working(bar) as progress:
        lines = findings_of(opened, progress, Machine(device, scheduler))
    typer.echo("\n".join(lines))


def findings_of(study: Study, progress: Progress, machine: Machine = HERE) -> list[str]:
    """The findings. The verdicts that can be reached are saved before any part's error is raised."""
    from featureuse.figures.blocks import as_lines
    from featureuse.study.analyses.records import records
    from featureuse.study.findings import gaps, strongest
    from featureuse.study.run import run as compute
    from featureuse.study.snapshot import snapshot

    results = compute(study, progress, machine)
    state = snapshot(study)
    idle = "The study is up to date. There is nothing to test until it has a model and a feature."
    lines, errors = [idle] * (not state.settings.analyses), dict(state.errors)
    if results:
        verdicts = results.audit.verdicts
        tally = f"{(verdicts['verdict'] == USED).sum()} of {len(verdicts)} cells are used. {gaps(verdicts)}".strip()
        lines = [*strongest(verdicts)["finding"], tally, *verdicts["trained_on"].unique()]
        if (check := results.table("random-check")) is not None:
            lines.append(random_check.summary(check, results.rules.alpha))
        lines.append(f"The tables are in {study.folder / 'results'}")
        for message in results.audit.warnings:
            say(f"Warning: {message}")
    for name, performance in state.performance.items():
        for message in [] if isinstance(performance, str) else performance.warnings:
            say(f"Warning: '{name}': {message}")
    for record in records(state):
        if (blocks := record.blocks) is None:
            errors[record.title] = record.failure or "Its inputs have changed. Run the study again."
        else:
            lines += ["", record.title, *as_lines(blocks), f"Its tables are in {record.folder}"]
    if len(state.problems):
        say(f"{state.problems['id'].nunique():,} sample(s) lack a value. See results/problems.csv.")
    if errors:
        raise InputError(" ".join(f"'{name}' was left out: {message}" for name, message in errors.items()))
    return lines
