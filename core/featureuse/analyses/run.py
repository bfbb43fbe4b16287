"""The one job of a study: compute all that is missing."""

from featureuse._base.cluster import HERE, Machine
from featureuse._base.progress import Progress
from featureuse.analyses.records import Record
from featureuse.study import cache
from featureuse.study.compute import compute_columns
from featureuse.study.folder import StudyFolder
from featureuse.study.results import Results, results_of
from featureuse.study.snapshot import snapshot


def run(study: StudyFolder, progress: Progress, machine: Machine = HERE) -> Results | None:
    """None where the study has no model or no feature to test yet. Verdicts come before any analysis."""
    cache.forget_failures(study.folder)
    while True:
        state = snapshot(study)
        if state.settings.data.tables or not state.settings.analyses:  # an experiment brings its own data
            state = compute_columns(study, progress, machine)
        results = results_of(state) if state.testable else None
        if results:
            results.compute(progress)
            results.export()
        records = (Record(state, analysis) for analysis in state.settings.analyses)
        if missing := next((record for record in records if record.missing), None):
            missing.compute(progress, machine)
        elif study.settings() == state.settings:  # otherwise someone changed them meanwhile
            return results
