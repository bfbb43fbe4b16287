"""The one job of a study: compute all that is missing."""

from featureuse._base.cluster import HERE, Machine
from featureuse._base.progress import Progress
from featureuse.study.compute import compute_columns
from featureuse.study.folder import Study
from featureuse.study.results import Results, results_of


def run(study: Study, progress: Progress, machine: Machine = HERE) -> Results | None:
    """None where the study has no model or no feature to test yet."""
    while True:
        state = compute_columns(study, progress, machine)
        results = results_of(state) if state.predictions and state.feature_names else None
        if results:
            results.compute(progress)
            results.export()
        if study.settings() == state.settings:  # otherwise someone changed them meanwhile
            return results
