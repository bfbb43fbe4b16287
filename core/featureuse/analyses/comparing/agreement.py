"""How far models that share a tag use the same features."""

from collections.abc import Iterator

from featureuse.analyses.kind import Kind
from featureuse.analyses.options import Options
from featureuse.analyses.result import Frame, Result, draw
from featureuse.analyses.task import Task
from featureuse.data.names import Names
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Grid
from featureuse.study.results import results_of
from featureuse.usage import contrasts


class AgreementResult(Result[Options]):
    agreement: Frame
    """A row per tag of which two models share a value."""


def run(task: Task, _: Options) -> AgreementResult:
    tags = {model.name: model.tags for model in task.state.settings.models}
    table = contrasts.agreement(results_of(task.state).audit.verdicts, tags)
    return AgreementResult(agreement=table[table["Comparisons"] > 0])


@draw.register
def _blocks(result: AgreementResult, names: Names) -> Iterator[Block]:
    if result.agreement.empty:
        return
    yield blocks.note(
        "1 means that models with the same value of the tag use the same features, and 0 that they split evenly."
    )
    yield Grid("agreement", result.agreement)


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
