"""A first model for someone who has only data."""

import numpy as np

from featureuse._base.errors import InputError
from featureuse._base.files import value_hash
from featureuse.figures import blocks
from featureuse.figures.blocks import Block
from featureuse.models import pretrained
from featureuse.study.analyses.options import Baseline
from featureuse.study.analyses.retraining import Retrainer, split
from featureuse.study.analyses.task import Task
from featureuse.study.settings import Model, NetworkFile, Training
from featureuse.training.debias import RECIPES, accuracies
from featureuse.training.splits import VALIDATION
from featureuse.training.trainer import plain_state


def baseline(task: Task, options: Baseline) -> list[Block]:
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
        network.body.load_state_dict(retrainer.train("Head first", RECIPES["head"], part="head")[0], strict=False)
    tensors, outputs = retrainer.train("Baseline", retrainer.recipe)
    truth = codes[retrainer.rows(VALIDATION)]
    accuracy = accuracies(outputs.argmax(axis=1), truth, np.zeros_like(truth))["Balanced accuracy"]
    file = NetworkFile(
        weights=retrainer.keep(plain_state(network.body) | tensors),
        architecture=f"timm:{options.backbone.partition('.')[0]}",
        classes=classes,
        preprocessing=network.preprocessing,
    )
    model = Model(name="baseline", network=file, trained_on=Training(rows="none", also=retrainer.seen))
    return [
        blocks.finding(
            f"On {len(truth):,} validation images of {len(classes)} classes, its balanced accuracy is {accuracy:.1%}."
        ),
        blocks.Offer(action="model", label="Add it to the study", details=model.model_dump(mode="json"), proposed=True),
        *retrainer.record(),
    ]
