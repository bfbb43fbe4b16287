"""`featureuse run`."""

import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import featureuse
from featureuse._base.cluster import Machine
from featureuse._base.errors import InputError
from featureuse._base.parallel import limited_cores
from featureuse._base.progress import silent
from featureuse.cli import last_run
from featureuse.cli.console import Device, Jobs, Scheduler, Trust
from featureuse.storage.folder import StudyFolder
from featureuse.storage.jobs import Job
from featureuse.study.models import trust_all
from featureuse.study.snapshot import snapshot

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
        if printed := last_run.still_valid(snapshot(opened)):
            with Job(opened.folder).working(silent):
                printed.show()
        else:
            _compute(opened, Machine(device, scheduler), retry)
        codes = _exit_codes(opened, criteria, unwanted if gated else []) if criteria or gated else []
    raise typer.Exit(min(filter(None, codes), default=0))


# These two import the rest of the engine, which takes longer than a run with nothing to do.
def _compute(study: StudyFolder, machine: Machine, retry: bool) -> None:
    from featureuse.cli.findings import print_findings
    from featureuse.runner.run import compute

    show, warned = warnings.showwarning, []

    def noting(*warning: Any, **more: Any) -> None:
        warned.append(warning)
        show(*warning, **more)

    with warnings.catch_warnings():
        warnings.showwarning = noting
        printed = print_findings(state := compute(study, machine, retry=retry))
    if not warned:  # a table may be unwritten
        last_run.keep(state, printed)


def _exit_codes(study: StudyFolder, criteria: bool, unwanted: list[str]) -> list[int]:
    from featureuse.cli.assess import EXIT_CODES
    from featureuse.cli.audit import gate_code
    from featureuse.cli.findings import outcomes

    codes = [EXIT_CODES[outcome] for outcome in outcomes(snapshot(study))] if criteria else []
    return [*codes, gate_code(featureuse.Study(study.folder).result.gate(unwanted))] if unwanted else codes
