"""An experiment as one of a study's analyses."""

from typing import Any

from pydantic import Field

from featureuse.analyses.kind import Kind
from featureuse.analyses.options import Options
from featureuse.analyses.result import Result
from featureuse.analyses.task import Task
from featureuse.experiments.methods import EXPERIMENTS
from featureuse.experiments.setup import Setup


class ExperimentOptions(Options):
    name: str
    folder: str | None = Field(None, title="MNIST's folder", description="By default it is downloaded.")
    seeds: int | None = Field(None, ge=1, le=100, title="Seeds")


def run(task: Task, options: ExperimentOptions) -> Result[Any]:
    digits = task.state.study.path(options.folder) if options.folder else None
    return EXPERIMENTS.pick(options.name).load()(Setup(task.seed, options.seeds, digits, task.progress))


KIND = Kind(
    name="experiment",
    title="Published experiment",
    description="One of the dissertation's experiments, repeated.",
    options=ExperimentOptions,
    result=lambda options: EXPERIMENTS.pick(options.name).result,
    run=run,
    subject=("name",),
    needs=None,
    of_model=False,
    needs_data=False,
)
