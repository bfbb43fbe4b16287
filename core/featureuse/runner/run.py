"""The one job of a study: compute all that is missing."""

import time
from collections.abc import Callable
from contextlib import suppress

from featureuse._base.cluster import HERE, Machine
from featureuse._base.errors import Cancelled, InputError
from featureuse._base.progress import Progress, progress_bar
from featureuse.runner.records import CANCELLED, Record, records
from featureuse.storage import cache
from featureuse.storage.folder import StudyFolder
from featureuse.storage.jobs import Job
from featureuse.storage.settings import Settings
from featureuse.study.compute import compute_columns
from featureuse.study.results import Results, results_of
from featureuse.study.snapshot import Snapshot, snapshot
from featureuse.study.tables import export

LOOK_SECONDS = 0.5  # between looks at whether the work is still wanted


class _NoLongerWanted(BaseException):
    """What was being computed has been removed or cancelled. The rest goes on."""


def run(study: StudyFolder, progress: Progress, machine: Machine = HERE, *, retry: bool = True) -> Results | None:
    """None where the study has no model or no feature to test yet. Verdicts come before any analysis.

    Without `retry`, analyses that failed or were cancelled stay as they are.
    """
    cache.forget_failures(study.folder)
    if retry:
        Job(study.folder).release()
    exported = None
    while True:
        with suppress(_NoLongerWanted):
            if (state := snapshot(study)) is not exported:
                study.forget_tables()
            if state.settings.data.tables or not state.settings.analyses:  # an experiment brings its own data
                state = compute_columns(study, _while(_still_has(study, state.settings), progress), machine)
            results = results_of(state) if state.testable else None
            # Where the verdicts are known, an analysis need not wait for their tables to be written again.
            later = results and not results.missing and any(record.missing for record in records(state))
            if state is not exported and not later:
                if results:
                    results.compute(progress)
                    export(results)
                for record in records(state):
                    record.export()
                exported = state
            if missing := next((record for record in records(state) if record.missing), None):
                _analyse(missing, progress, machine)
            elif snapshot(study).stamp == state.stamp:  # otherwise a setting or a file changed meanwhile
                return results


def _still_has(study: StudyFolder, earlier: Settings) -> Callable[[], bool]:
    def computed(settings: Settings) -> set[str]:
        networks = {network.model_dump_json() for network in settings.networks}
        return networks | {feature.model_dump_json(include={"scorer", "options"}) for feature in settings.features}

    return lambda: computed(earlier) <= computed(study.settings())


def _analyse(record: Record, progress: Progress, machine: Machine) -> None:
    study = record.state.study
    wanted = _while(lambda: record.analysis in study.settings().analyses and not record.failure, progress)
    try:
        with Job(study.folder).at(record.name):
            record.compute(wanted, machine)
    except Cancelled:
        record.hold(CANCELLED)  # or it would start again ahead of the next request
        raise


def _while(wanted: Callable[[], bool], progress: Progress) -> Progress:
    looked = time.monotonic()

    def report(step: str, done: int, total: int) -> None:
        nonlocal looked
        progress(step, done, total)
        if time.monotonic() > looked + LOOK_SECONDS:
            looked = time.monotonic()
            with suppress(InputError):  # study.toml is being edited by hand
                if not wanted():
                    raise _NoLongerWanted

    return report


def compute(study: StudyFolder, machine: Machine = HERE, *, retry: bool = True) -> Snapshot:
    """As the study's worker, so that the dashboard shows its progress and can cancel it."""
    with progress_bar() as bar, Job(study.folder).working(bar) as progress:
        run(study, progress, machine, retry=retry)
    return snapshot(study)


def require_whole(state: Snapshot) -> None:
    """Called once all that could be computed is saved."""
    errors = dict(state.errors)
    for record in records(state):
        if record.result is None:
            errors[record.title] = record.failure or "Its inputs have changed. Run the study again."
    if errors:
        raise InputError(" ".join(f"'{name}' was left out: {message}" for name, message in errors.items()))
