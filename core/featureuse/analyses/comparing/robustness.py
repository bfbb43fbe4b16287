"""Every attack and every ℜ of a study, beside each other."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse.adversarial.methods import ATTACKS
from featureuse.analyses.attacking.attack import AttackResult
from featureuse.analyses.attacking.resemblance import ResemblanceResult, verdict_of
from featureuse.analyses.attacking.tau0 import Tau0Result
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import Options
from featureuse.analyses.result import Frame, Result, draw
from featureuse.analyses.task import Task
from featureuse.data.names import Names
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block
from featureuse.storage.folder import StudyFolder
from featureuse.study.snapshot import snapshot

Measured = AttackResult | Tau0Result | ResemblanceResult


class RobustnessOptions(Options):
    studies: list[str] = Field([], title="Also from the studies", description="Their folders.")
    models: list[str] = Field([], title="Models", description="By default, all.")


class RobustnessResult(Result[RobustnessOptions]):
    robustness: Frame
    """Each `Attack`'s share `Fooled`, against the change's length `ε` and, where τ⁰ is known, against `η`."""
    resemblance: Frame
    """Each `Model`'s runs of ℜ over seeds."""


def run(task: Task, options: RobustnessOptions) -> RobustnessResult:
    states = [task.state, *(snapshot(StudyFolder.open(task.state.study.path(path))) for path in options.studies)]
    curves, runs, warnings = [], [], []
    for state in states:
        results = [found for found in task.saved_results(state) if isinstance(found, Measured)]
        taus = {(found.model, found.options.finding): found.value for found in results if isinstance(found, Tau0Result)}
        for found in results:
            if options.models and found.model not in options.models:
                continue
            parts = [state.settings.name if options.studies else None, found.model, found.options.finding]
            name = ", ".join(filter(None, parts))
            if isinstance(found, AttackResult):
                length, success = found.success_curve["length"], found.success_curve["success"]
                eta = length / taus.get((found.model, found.options.finding), np.nan)
                attack = f"{name}, {ATTACKS[found.options.method].title}"
                curves.append(pd.DataFrame({"Attack": attack, "ε": length, "η": eta, "Fooled": success}))
            elif isinstance(found, ResemblanceResult) and found.options.sweep == "seeds":
                runs.append(found.resemblance.assign(Model=name))
                warnings += [f"ℜ of {name}: {warning}" for warning in found.warnings]
    robustness, resemblance = (pd.concat(parts or [pd.DataFrame()], ignore_index=True) for parts in (curves, runs))
    return RobustnessResult(robustness=robustness, resemblance=resemblance, warnings=warnings)


@draw.register
def _blocks(result: RobustnessResult, names: Names) -> Iterator[Block]:
    if len(table := result.robustness):
        for axis, title in (("ε", "ε, the change's length in 1/255"), ("η", "η = ε / τ⁰")):
            if len(known := table.dropna(subset=axis)):
                figure = charts.curves(known, axis, "Fooled", "Attack").update_traces(line_shape="hv")
                yield blocks.chart(f"Success against {title}", figure)
        note = "PGD and FGSM also run at a quarter and a half of their size. The shortest success counts."
        if table["η"].isna().any():
            note += " An attack shows against η once its model's τ⁰ is measured."
        yield blocks.note(note)
    if len(runs := result.resemblance):
        points = runs.melt("Model", ["ℜ", "Chance", "Ceiling"], "line", "value").rename(columns={"value": "ℜ"})
        figure = charts.curves(
            points.replace({"line": {"ℜ": "Each run"}}), "Model", "ℜ", "line", joined=False, levels={"0": 0}
        )
        verdicts = "; ".join(
            f"{model} (ℜ = {part['ℜ'].mean():.2f}): {verdict_of(part)}"
            for model, part in runs.groupby("Model", sort=False)
        )
        yield blocks.chart("ℜ of each model", figure)
        yield blocks.finding(
            "Above 0, the changes that fool a model look like the other class. Near chance or below it, the model "
            f"is fooled by patterns that mean nothing. The examples are, for {verdicts}."
        )


KIND = Kind(
    name="robustness",
    title="Robustness",
    description="Every attack's success against its size, and every model's ℜ.",
    options=RobustnessOptions,
    result=lambda _: RobustnessResult,
    run=run,
    subject=(),
    needs=None,
    of_model=False,
    saved=False,
)
