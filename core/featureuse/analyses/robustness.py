"""Every attack and every ℜ of a study, beside each other."""

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse.adversarial.methods import ATTACKS
from featureuse.analyses.attack import AttackResult
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import Options
from featureuse.analyses.resemblance import ResemblanceResult
from featureuse.analyses.result import Frame, Result
from featureuse.analyses.task import Task
from featureuse.analyses.tau0 import Tau0Result
from featureuse.study.folder import StudyFolder
from featureuse.study.snapshot import snapshot


class RobustnessOptions(Options):
    studies: list[str] = Field([], title="Also from the studies", description="Their folders.")
    models: list[str] = Field([], title="Models", description="By default, all.")


class RobustnessResult(Result[RobustnessOptions]):
    robustness: Frame
    """Each `Attack`'s share `Fooled`, against the change's length `ε` and, where τ⁰ is known, against `η`."""
    resemblance: Frame
    """Each `Model`'s runs of ℜ over seeds."""


def run(task: Task, options: RobustnessOptions) -> RobustnessResult:
    from featureuse.analyses.records import records  # which reads the table that this file is in

    states = [task.state, *(snapshot(StudyFolder.open(task.state.study.path(path))) for path in options.studies)]
    curves, runs, warnings = [], [], []
    for state in states:
        results = [record.result for record in records(state, "attack", "tau0", "resemblance")]
        taus = {(found.model, found.options.finding): found.value for found in results if isinstance(found, Tau0Result)}
        for found in results:
            if found is None or (options.models and found.model not in options.models):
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
