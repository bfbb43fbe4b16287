"""A first model for someone who has only data."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from featureuse._base.errors import InputError
from featureuse._base.files import value_hash
from featureuse.analyses.fixing.training import TrainingOptions, TrainingResult, split, training_record
from featureuse.analyses.kind import Kind
from featureuse.analyses.result import draw
from featureuse.analyses.task import Task
from featureuse.data.names import Names
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Offer
from featureuse.storage.settings import Model, NetworkFile, Training
from featureuse.study.changes.models import ProposedModel


class BaselineOptions(TrainingOptions):
    backbone: str = Field(
        "resnet18.a1_in1k", pattern=r"^\w+(\.\w+)?$", title="Pretrained network", description="A timm name."
    )
    size: int = Field(224, ge=16, le=1024, title="Input size")


class BaselineResult(TrainingResult[BaselineOptions]):
    balanced_accuracy: float
    """On the validation rows."""


def run(task: Task, options: BaselineOptions) -> BaselineResult:
    from featureuse.analyses.fixing.retrainer import Retrainer
    from featureuse.evaluation.performance import accuracies
    from featureuse.models import pretrained
    from featureuse.models.weights import plain_state
    from featureuse.training.debias import SCHEDULES
    from featureuse.training.splits import VALIDATION

    dataset = task.state.dataset
    dataset.require("image", "A baseline")
    labels = dataset.label_text.where(task.files["image"].notna())
    classes = sorted(labels.dropna().unique())
    if dataset.labels.continuous or len(classes) < 2 or any(" + " in name for name in classes):
        raise InputError("A baseline needs images of at least two classes, and one class an image.")
    codes = labels.map({name: code for code, name in enumerate(classes)}).fillna(-1).to_numpy(int)

    task.progress("Loading the pretrained network", 0, 1)
    network = pretrained.classifier(options.backbone, len(classes), (options.size, options.size))
    key = value_hash("baseline", options.backbone, options.size)
    retrainer = Retrainer(task, options, network, key, codes, split(task, options, codes, codes >= 0))
    if options.part == "network":  # an empty head has nothing to tell the layers below it
        network.body.load_state_dict(retrainer.train("Head first", SCHEDULES["head"], part="head")[0], strict=False)
    tensors, outputs = retrainer.train("Baseline", retrainer.schedule)

    truth = codes[retrainer.rows(VALIDATION)]
    file = NetworkFile(
        weights=retrainer.keep(plain_state(network.body) | tensors),
        architecture=f"timm:{options.backbone.partition('.')[0]}",
        classes=classes,
        preprocessing=network.preprocessing,
    )
    model = Model(name="baseline", network=file, trained_on=Training(rows="none", also=retrainer.seen))
    return BaselineResult(
        balanced_accuracy=accuracies(outputs.argmax(axis=1), truth, np.zeros_like(truth))["Balanced accuracy"],
        models=[ProposedModel(model=model)],
        **retrainer.record(),
    )


@draw.register
def _blocks(result: BaselineResult, names: Names) -> Iterator[Block]:
    yield blocks.finding(f"On the validation images, its balanced accuracy is {result.balanced_accuracy:.1%}.")
    yield Offer("Add it to the study", result.models[0], primary=True)
    yield from training_record(result)


KIND = Kind(
    name="baseline",
    title="Baseline",
    description="Trains a first model on your images, from a pretrained network.",
    options=BaselineOptions,
    result=lambda _: BaselineResult,
    run=run,
    subject=(),
    needs=None,
    of_model=False,
)
