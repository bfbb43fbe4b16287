"""ℜ on a study's own data and model."""

import copy
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import torch

from featureuse._base.arrays import Ints
from featureuse._base.errors import InputError
from featureuse._base.files import write_bytes
from featureuse.adversarial import procedure, score
from featureuse.adversarial.goal import Classifier, Goal, Tensor, attack, classifier_of
from featureuse.adversarial.procedure import Images, Run
from featureuse.explain.saliency import batch_size
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block
from featureuse.figures.performance import confusion
from featureuse.models import pretrained
from featureuse.models.network import Network, as_pixels
from featureuse.study.analyses.decisions import decision
from featureuse.study.analyses.options import Resemblance
from featureuse.study.analyses.task import Task
from featureuse.training import splits, trainer

BACKBONE, SMALL, BATCH = "resnet18.a1_in1k", 2_000_000, 32
FEWEST_GROUPS, ENOUGH_SUCCESS, NEAR_CHANCE = 6, 0.8, 0.1
DECAYS, OVERSHOOTS = (0, 1e-4, 1e-3, 1e-2), (0.02, 0.5, 2, 8)
AXES = {"seeds": "Seed", "regularisation": "L2 weight", "size": "Overshoot", "modality": "Modality"}


@dataclass(frozen=True)
class _Setting:
    value: float
    overshoot: float
    decay: float
    classes: int


def _settings(options: Resemblance, classes: int) -> list[_Setting]:
    plain = _Setting(0, options.overshoot, options.decay, classes)
    return {
        "seeds": [plain],
        "regularisation": [replace(plain, value=one, decay=one) for one in DECAYS],
        "size": [replace(plain, value=one, overshoot=one) for one in OVERSHOOTS],
        "modality": [
            replace(plain, value=classes / one, classes=one)
            for one in np.unique(np.geomspace(2, classes, 5).round().astype(int)).tolist()
        ],
    }[options.sweep]


def _from_scratch(task: Task, options: Resemblance) -> bool:
    possible = "layers" in task.model.abilities
    if options.start == "scratch" and not possible:
        raise InputError("This model's layers cannot be reset. Let F_A start from a pretrained network.")
    return options.start == "scratch" or (
        options.start is None and possible and sum(one.numel() for one in task.network.parameters()) < SMALL
    )


def _recipe(task: Task, options: Resemblance, decay: float) -> trainer.Recipe:
    scratch = _from_scratch(task, options)
    return trainer.Recipe(options.epochs, 3e-3 if scratch else 5e-4, BATCH, decay, least_steps=25 if scratch else 1)


def _learn(
    task: Task,
    options: Resemblance,
    recipe: trainer.Recipe,
    groups: Ints,
    output: int | None,
    seed: int,
    pixels: Tensor,
    classes: Ints,
) -> Classifier:
    torch.manual_seed(seed)
    if _from_scratch(task, options):
        network = Network(copy.deepcopy(task.network.body), task.network.spec)
        for module in network.body.modules():
            getattr(module, "reset_parameters", lambda: None)()
        model = procedure.merged(classifier_of(network, output), groups)
    else:
        model = network = pretrained.classifier(BACKBONE, groups.max() + 1, task.network.preprocessing.input_size)
    examples = trainer.Examples(lambda rows: pixels[rows], classes)
    trainer.train(
        _Called(network, model).train().requires_grad_(),
        examples,
        recipe,
        seed,
        on_step=partial(task.progress, "Training F_A"),
    )
    network.eval()
    return model


class _Called(torch.nn.Module):
    def __init__(self, network: Network, function: Classifier) -> None:
        super().__init__()
        self.network, self.function = network, lambda pixels: function(pixels)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.function(pixels)


def _sample(task: Task, options: Resemblance, codes: Ints) -> tuple[Ints, Ints]:
    """Rows, as evenly over the classes as they allow, and the classes that have enough of them."""
    rows = task.rows(len(codes), codes >= 0)
    sizes = task.state.groups[rows].groupby(codes[rows]).nunique()
    present = sizes.index[sizes >= FEWEST_GROUPS].to_numpy()
    if len(present) < 2:
        raise InputError(f"ℜ needs two classes with {FEWEST_GROUPS} lesions each that the model has not seen.")
    rows = rows[np.isin(codes[rows], present[: options.images // (2 * FEWEST_GROUPS)])]
    rows = rows[pd.Series(rows).groupby(codes[rows]).cumcount().argsort(kind="stable")][: options.images]
    return rows, np.unique(codes[rows])


def estimate_seconds(task: Task, options: Resemblance) -> float:
    """From one batch's attack and one step of the model itself."""
    names, codes, output = decision(task, options.finding)
    rows, present = _sample(task, options, codes)
    model, pixels = classifier_of(task.network, output), task.pixels(rows[:4])
    start = time.perf_counter()
    attack(
        Goal(model, torch.from_numpy((codes[rows[:4]] + 1) % len(names)), True),
        pixels,
        "deepfool",
        overshoot=options.overshoot,
    )
    attacking, start = (time.perf_counter() - start) / len(pixels), time.perf_counter()
    model(pixels.requires_grad_()).sum().backward()
    step, recipe, training = (
        1.5 * (time.perf_counter() - start) / len(pixels),
        _recipe(task, options, 0),
        2 * len(rows) / 3,
    )
    learning = step * recipe.epochs * max(training, recipe.least_steps * BATCH)
    return options.seeds * len(_settings(options, len(present))) * (attacking * training + learning) + learning


def resemblance(task: Task, options: Resemblance) -> list[Block]:
    names, codes, output = decision(task, options.finding)
    rows, present = _sample(task, options, codes)
    if options.sweep == "modality" and len(present) < 3:
        raise InputError("Modality is varied by merging classes, which needs at least three.")
    parts = splits.by_group(task.state.groups.to_numpy()[rows], codes[rows], (2 / 3, 1 / 3), task.seed)
    if len(np.unique(codes[rows[parts == 1]])) < len(present):
        raise InputError("A class has no lesion left for testing. Use more images.")
    pixels, batch = task.pixels(rows), batch_size(task.network)

    def run(setting: _Setting, seed: int, control: bool = False) -> Run | float:
        groups = np.full(len(names), -1)
        groups[present] = (
            np.arange(len(present))
            if setting.classes == len(present)
            else np.random.default_rng(seed).permutation(len(present)) % setting.classes
        )
        train, test = (Images(pixels[parts == part], groups[codes[rows[parts == part]]]) for part in (0, 1))
        learn = partial(_learn, task, options, _recipe(task, options, setting.decay), groups, output, seed)
        if control:
            return score.balanced_accuracy(procedure.confusion_of(learn(train.pixels, train.classes), test, batch))
        return procedure.run(
            procedure.merged(classifier_of(task.network, output), groups),
            train,
            test,
            learn,
            setting.overshoot,
            seed,
            batch,
            task.progress,
        )

    settings = _settings(options, len(present))
    todo = [(setting, task.seed + number) for setting in settings for number in range(options.seeds)]
    last, figures = None, list(_resumed(task, len(todo) - 1))
    for setting, seed in todo[len(figures) :]:
        last = run(setting, seed)
        assert isinstance(last, Run)
        figures.append({AXES[options.sweep]: setting.value, "Seed": seed, "Classes": setting.classes, **last.figures()})
        write_bytes(task.work / "runs.json", json.dumps(figures).encode())
    control = run(replace(settings[-1], decay=options.decay), task.seed, control=True)
    assert isinstance(last, Run) and isinstance(control, float)
    start = "the same architecture from scratch" if _from_scratch(task, options) else f"a pretrained {BACKBONE}"
    unlearned = (
        f"Trained on clean images, F_A reaches only {control:.0%}. It would fail on any examples, so ℜ says little: "
        "use more images or epochs."
    )
    return [
        *summary(pd.DataFrame(figures), AXES[options.sweep]),
        *[blocks.warning(unlearned)] * (control < 1 / len(present) + NEAR_CHANCE),
        *details(last, [names[one] for one in present]),
        blocks.note(
            f"F_A is {start}: {_recipe(task, options, options.decay)}, on {(parts == 0).sum():,} images; on clean "
            f"ones it reaches {control:.0%}. "
            f"Targeted DeepFool with overshoot {options.overshoot:g}, unless that is varied. Tested on "
            f"{(parts == 1).sum():,} images of other lesions. "
            "The matrices and images are of the last run."
        ),
    ]


def _resumed(task: Task, most: int) -> Iterator[dict[str, float]]:
    if (file := task.work / "runs.json").is_file():
        yield from json.loads(file.read_bytes())[:most]


def summary(runs: pd.DataFrame, axis: str) -> list[Block]:
    """`runs` has a row of `Run.figures` per run, with `Classes` and the column `axis`."""
    result: list[Block] = []
    for value, own in [("", runs)] if axis == "Seed" else runs.groupby(axis):
        mean = own.mean(numeric_only=True)
        word = score.in_words(mean["ℜ"], mean["F_A accuracy"], mean["F_A accuracy by luck"])
        where = "" if axis == "Seed" else f"{axis} {value:.3g}: "
        result.append(
            blocks.finding(
                f"{where}ℜ is {mean['ℜ']:+.2f} (chance {mean['Chance']:+.2f}, ceiling {mean['Ceiling']:.2f}), "
                "above 0 in "
                f"{(own['ℜ'] > 0).sum()} of {len(own)} runs. Verdict on the examples: {word}."
            )
        )
    if (runs["F_O accuracy"] < 1 / runs["Classes"] + NEAR_CHANCE).any():
        result.append(
            blocks.warning("The original model is near chance, so ℜ is near 0 whatever the examples are like.")
        )
    if (worst := runs["Attacks succeeded"].min()) < ENOUGH_SUCCESS:
        result.append(
            blocks.warning(
                f"In one run only {worst:.0%} of the attacks reached their target. The others are left out, which may "
                "favour easy images."
            )
        )
    each = runs.melt([axis], ["ℜ"], "line", "score").assign(line="Each run")
    limits = (
        runs.groupby(axis, as_index=False)[["Ceiling", "Chance"]]
        .mean()
        .melt([axis], var_name="line", value_name="score")
    )
    if runs[axis].nunique() < 6 and axis != "Seed":
        each, limits = (one.assign(**{axis: one[axis].map("{:.3g}".format)}) for one in (each, limits))
    figure = charts.curves(limits.rename(columns={"score": "ℜ"}), axis, "ℜ", "line", levels={"0": 0})
    figure.update_traces(mode="lines", line={"dash": "dash"}).add_scatter(
        x=each[axis].to_list(), y=each["score"].to_list(), mode="markers", name="Each run"
    )
    if axis == "Seed":
        figure.update_xaxes(dtick=1)
    return [
        *result,
        blocks.chart(f"ℜ against {axis.lower().replace('l2', 'the L2')}", figure),
        blocks.table("resemblance", runs, shown=False),
    ]


def details(run: Run, names: list[str], private: bool = True) -> list[Block]:
    result: list[Block] = []
    for images, word in ((run.before, "Clean"), (run.after, "Labelled")):
        captions = [f"{word}: {names[code]}" for code in images.classes]
        result.append(blocks.pictures(as_pixels(images.pixels.expand(-1, 3, -1, -1)), captions, private=private))
    for title, matrix in (("F_O, the original", run.original), ("F_A, trained on the examples", run.adversarial)):
        result.append(blocks.chart(title, confusion(pd.DataFrame(matrix.astype(int), names, names))))
    return result
