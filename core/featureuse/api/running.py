"""Computing a study in this process, for Python and the command line."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from featureuse._base.cluster import HERE, Machine
from featureuse._base.errors import InputError
from featureuse._base.progress import progress_bar
from featureuse.analyses.records import records
from featureuse.analyses.run import run
from featureuse.study import moving
from featureuse.study.folder import StudyFolder
from featureuse.study.jobs import Job
from featureuse.study.snapshot import Snapshot, snapshot


def compute(study: StudyFolder, machine: Machine = HERE, *, retry: bool = True) -> Snapshot:
    """As the study's worker, so that the dashboard shows its progress and can cancel it."""
    with progress_bar() as bar, Job(study.folder).working(bar) as progress:
        run(study, progress, machine, retry=retry)
    return snapshot(study)


@contextmanager
def writable(study: StudyFolder) -> Iterator[StudyFolder]:
    """The study itself or, where it is read-only, a passing copy."""
    try:
        tempfile.TemporaryFile(dir=study.folder).close()
    except OSError:
        with tempfile.TemporaryDirectory() as scratch:
            yield moving.duplicate(study, Path(scratch), study.settings().name)
    else:
        yield study


def require_whole(state: Snapshot) -> None:
    """Called once all that could be computed is saved."""
    errors = dict(state.errors)
    for record in records(state):
        if record.result is None:
            errors[record.title] = record.failure or "Its inputs have changed. Run the study again."
    if errors:
        raise InputError(" ".join(f"'{name}' was left out: {message}" for name, message in errors.items()))
