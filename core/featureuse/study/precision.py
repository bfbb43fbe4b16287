"""What bfloat16 would save a long run, and what it would do to the decisions, tried on a few of the study's images."""

import time
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featureuse._base.arrays import Floats
from featureuse._base.errors import InputError
from featureuse.evaluation.decision import top_class
from featureuse.evaluation.rates import Rates
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Model
from featureuse.study.changes.models import put_model
from featureuse.study.columns import Computed
from featureuse.study.decision import decisions_of
from featureuse.study.models import load_network
from featureuse.study.snapshot import Snapshot
from featureuse.study.work_order import WORTH_IT, work_order

TRIED = 200  # images: a change in 1.5% of the decisions then shows 19 times in 20
MOST_SAVING = 0.5  # benchmarks/waits.py measures a little less


@dataclass(frozen=True)
class PrecisionTrial:
    saving: float  # of the network's time
    images: int
    changed: int  # images whose top class, or any decision, differs

    @property
    def changed_at_most(self) -> float:
        """The share of all images: the upper end of its 95% interval."""
        images = np.array([self.images])
        return Rates(images, np.array([self.changed]), images.astype(float), images).interval()[1].item()


def processor_has_bfloat16() -> bool:
    import torch

    present: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()  # older versions do not tell
    return any(present.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


def worth_it(state: Snapshot, model: Model, saving: float) -> bool:
    """The rows that are done would be scored again."""
    part = state.models[model.name]
    if not isinstance(part, Computed) or (left := part.pending.sum()) < WORTH_IT:
        return False
    return bool(left > (1 - saving) * (left + part.values.notna().any(axis=1).sum()))


def in_full_precision(state: Snapshot) -> list[Model]:
    """The networks that still have rows to score."""
    return [
        model
        for model in state.settings.models
        if model.network and model.network.precision == "float32" and "layers" in model.abilities
        if isinstance(part := state.models[model.name], Computed) and part.pending.any()
    ]


def reduced(model: Model) -> Model:
    assert model.network
    return model.model_copy(update={"network": model.network.model_copy(update={"precision": "bfloat16"})})


def adopt(study: StudyFolder, models: list[Model]) -> None:
    with study.editing():  # one step to undo
        for model in models:
            put_model(study, reduced(model), model.name)


def trial(state: Snapshot, model: Model) -> PrecisionTrial:
    """A target's threshold is fitted on these images, in full precision."""
    files = state.dataset.files["image"].iloc[work_order(state)].dropna().head(TRIED)
    (full, slow), (rounded, quick) = (_scored(state.study, one, files.to_list()) for one in (model, reduced(model)))
    if not (read := ~np.isnan(full).any(axis=1)).any():
        raise InputError("None of the images that were tried can be read. Check the image folder.")
    exact, rough = (
        pd.DataFrame(values, files.index, model.columns).reindex(state.dataset.frame.index)
        for values in (full, rounded)
    )
    changed = top_class(full) != top_class(rounded)
    for rule in decisions_of(model, state.read(model, exact), state.settings, state.names).rules:
        changed |= ((rule.score() >= rule.threshold) != (rule.score(rough) >= rule.threshold))[files.index]
    return PrecisionTrial(1 - quick / slow, int(read.sum()), int(changed[read].sum()))


def _scored(study: StudyFolder, model: Model, images: list[str]) -> tuple[Floats, float]:
    """With the processor time, which a run in the background does not lengthen."""
    from featureuse.models.predict import predict

    network = load_network(study, model)
    next(predict([network], images[:1]))  # the first pass prepares the network
    start = time.process_time()
    outputs = np.concatenate([batch.outputs[0] for batch in predict([network], images)])
    return network.spec.scores(outputs), time.process_time() - start
