"""How far models that share a tag use the same features."""

from featureuse.analyses.kind import Kind
from featureuse.analyses.options import Options
from featureuse.analyses.result import Frame, Result
from featureuse.analyses.task import Task
from featureuse.study.results import results_of
from featureuse.usage import contrasts


class AgreementResult(Result[Options]):
    agreement: Frame
    """A row per tag of which two models share a value."""


def run(task: Task, _: Options) -> AgreementResult:
    tags = {model.name: model.tags for model in task.state.settings.models}
    table = contrasts.agreement(results_of(task.state).audit.verdicts, tags)
    return AgreementResult(agreement=table[table["Comparisons"] > 0])


KIND = Kind(
    name="agreement",
    title="Agreement between models",
    description="Whether models with the same value of a tag use the same features.",
    options=Options,
    result=lambda _: AgreementResult,
    run=run,
    subject=(),
    needs=None,
    of_model=False,
    saved=False,
)
