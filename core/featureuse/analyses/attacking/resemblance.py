"""ℜ on a study's own data and model."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse._base.arrays import Ints
from featureuse._base.errors import InputError
from featureuse._base.files import write_bytes
from featureuse.adversarial import score
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import OfDecision
from featureuse.analyses.result import Frame, Part, Picture, Result, draw
from featureuse.analyses.task import Task
from featureuse.analyses.true_classes import classes_of
from featureuse.data.names import Names
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block, Chart
from featureuse.figures.performance import confusion

if TYPE_CHECKING:
    from featureuse.adversarial.fresh import FreshModel
    from featureuse.adversarial.procedure import Run

SMALL = 2_000_000  # parameters, up to which a model can learn from scratch on a few hundred images
FEWEST_GROUPS, ENOUGH_SUCCESS, NEAR_CHANCE = 6, 0.8, 0.1
DECAYS, OVERSHOOTS = (0, 1e-4, 1e-3, 1e-2), (0.02, 0.5, 2, 8)
AXES = {"seeds": "Seed", "regularisation": "L2 weight", "size": "Overshoot", "modality": "Modality"}


class ResemblanceOptions(OfDecision):
    sweep: Literal["seeds", "regularisation", "size", "modality"] = Field("seeds", title="Plot against")
    images: int = Field(300, ge=40, le=20_000, title="Images", description="A third of them are kept for testing.")
    seeds: int = Field(3, ge=1, le=50, title="Seeds")
    overshoot: float = Field(
        0.5, ge=0, le=100, title="Overshoot", description="How far past the boundary DeepFool goes."
    )
    start: Literal["pretrained", "scratch"] | None = Field(
        None,
        title="F_A starts from",
        description=(
            "By default, a small model starts from scratch, and a large one is replaced by a pretrained ResNet-18."
        ),
    )
    epochs: int = Field(6, ge=1, le=1000, title="Epochs")
    decay: float = Field(0, ge=0, title="L2 weight")


class RunDetails(Part):
    """One run's confusion matrices, and some of its images with their classes."""

    classes: list[str]
    original: list[list[int]]
    adversarial: list[list[int]]
    clean: list[tuple[str, Picture]]
    attacked: list[tuple[str, Picture]]

    @classmethod
    def of(cls, run: "Run", classes: list[str]) -> "RunDetails":
        from featureuse.models.network import as_pixels

        clean, attacked = (
            list(
                zip([classes[code] for code in side.classes], as_pixels(side.pixels.expand(-1, 3, -1, -1)), strict=True)
            )
            for side in (run.before, run.after)
        )
        original, adversarial = (matrix.astype(int).tolist() for matrix in (run.original, run.adversarial))
        return cls(classes=classes, original=original, adversarial=adversarial, clean=clean, attacked=attacked)


class ResemblanceResult(Result[ResemblanceOptions]):
    resemblance: Frame
    """A row per run: `ℜ`, its value by `Chance`, its `Ceiling`, and the accuracies of both models."""
    clean_accuracy: float
    """F_A's, when it is trained on clean images."""
    learner: str
    training_images: int
    test_images: int
    last_run: RunDetails

    @property
    def value(self) -> float:
        """ℜ, averaged over the runs."""
        return float(self.resemblance["ℜ"].mean())

    @property
    def verdict(self) -> str:
        return verdict_of(self.resemblance)


def verdict_of(runs: pd.DataFrame) -> str:
    return score.in_words(*runs[["ℜ", "F_A accuracy", "F_A accuracy by luck"]].mean())


def warnings_of(runs: pd.DataFrame) -> list[str]:
    found = []
    if (runs["F_O accuracy"] < 1 / runs["Classes"] + NEAR_CHANCE).any():
        found.append("The original model is near chance, so ℜ is near 0 whatever the examples are like.")
    if (worst := runs["Attacks succeeded"].min()) < ENOUGH_SUCCESS:
        found.append(
            f"In one run only {worst:.0%} of the attacks reached their target. The others are left out, which may "
            "favour easy images."
        )
    return found


@dataclass(frozen=True)
class _Setting:
    value: float
    overshoot: float
    decay: float
    classes: int


def _settings(options: ResemblanceOptions, classes: int) -> list[_Setting]:
    plain = _Setting(0, options.overshoot, options.decay, classes)
    counts = np.unique(np.geomspace(2, classes, 5).round().astype(int)).tolist()
    return {
        "seeds": [plain],
        "regularisation": [replace(plain, value=decay, decay=decay) for decay in DECAYS],
        "size": [replace(plain, value=overshoot, overshoot=overshoot) for overshoot in OVERSHOOTS],
        "modality": [replace(plain, value=classes / count, classes=count) for count in counts],
    }[options.sweep]


def _fresh_model(task: Task, options: ResemblanceOptions, output: int | None, decay: float) -> "FreshModel":
    from featureuse.adversarial.fresh import FreshModel

    resettable = "layers" in task.model.abilities
    if options.start == "scratch" and not resettable:
        raise InputError("This model's layers cannot be reset. Let F_A start from a pretrained network.")
    small = resettable and sum(parameter.numel() for parameter in task.network.parameters()) < SMALL
    scratch = options.start == "scratch" if options.start else small
    return FreshModel(task.network, output, scratch, options.epochs, decay, task.progress)


def _sample(task: Task, options: ResemblanceOptions, codes: Ints) -> tuple[Ints, Ints]:
    """Rows, as evenly over the classes as they allow, and the classes that have enough of them."""
    rows = task.rows(len(codes), codes >= 0)
    sizes = task.state.groups[rows].groupby(codes[rows]).nunique()
    present = sizes.index[sizes >= FEWEST_GROUPS].to_numpy()
    if len(present) < 2:
        subject = task.state.names.nouns.subject
        raise InputError(f"ℜ needs two classes with {FEWEST_GROUPS} {subject}s each that the model has not seen.")
    rows = rows[np.isin(codes[rows], present[: options.images // (2 * FEWEST_GROUPS)])]
    rows = rows[pd.Series(rows).groupby(codes[rows]).cumcount().argsort(kind="stable")][: options.images]
    return rows, np.unique(codes[rows])


def seconds(task: Task, options: ResemblanceOptions) -> float:
    """From one batch's attack and one step of the model itself."""
    import torch

    from featureuse.adversarial.campaign import attack
    from featureuse.adversarial.goal import Goal, classifier_of

    classes = classes_of(task, options.finding)
    rows, present = _sample(task, options, classes.codes)
    classifier, pixels = classifier_of(task.network, classes.output), task.pixels(rows[:4])
    targets = torch.from_numpy((classes.codes[rows[:4]] + 1) % len(classes.names)).to(pixels.device)
    start = time.perf_counter()
    attack(Goal(classifier, targets, True), pixels, "deepfool", overshoot=options.overshoot)
    attacking, start = (time.perf_counter() - start) / len(pixels), time.perf_counter()
    classifier(pixels.requires_grad_()).sum().backward()
    step = 1.5 * (time.perf_counter() - start) / len(pixels)  # half as much again for the weights' gradients
    schedule, training = _fresh_model(task, options, classes.output, 0).schedule, 2 * len(rows) / 3
    learning = step * schedule.epochs * max(training, schedule.least_steps * schedule.batch)
    return options.seeds * len(_settings(options, len(present))) * (attacking * training + learning) + learning


def run(task: Task, options: ResemblanceOptions) -> ResemblanceResult:
    from featureuse.adversarial import procedure
    from featureuse.adversarial.goal import classifier_of
    from featureuse.training import splits

    classes = classes_of(task, options.finding)
    rows, present = _sample(task, options, classes.codes)
    if options.sweep == "modality" and len(present) < 3:
        raise InputError("Modality is varied by merging classes, which needs at least three.")
    codes = classes.codes[rows]
    parts = splits.by_group(task.state.groups.to_numpy()[rows], codes, (2 / 3, 1 / 3), task.seed)
    if len(np.unique(codes[parts == 1])) < len(present):
        raise InputError("A class has no image left for testing. Use more images.")
    pixels = task.pixels(rows)

    def prepared(setting: _Setting, seed: int) -> tuple[Ints, procedure.Images, procedure.Images, procedure.Learner]:
        merged = np.full(len(classes.names), -1)
        merged[present] = np.arange(len(present))
        if setting.classes < len(present):
            merged[present] = np.random.default_rng(seed).permutation(len(present)) % setting.classes
        train, test = (procedure.Images(pixels[parts == part], merged[codes[parts == part]]) for part in (0, 1))
        return merged, train, test, _fresh_model(task, options, classes.output, setting.decay).learner(merged, seed)

    settings = _settings(options, len(present))
    todo = [(setting, task.seed + number) for setting in settings for number in range(options.seeds)]
    kept = task.work / "runs.json"
    records = (
        json.loads(kept.read_bytes())[: len(todo) - 1] if kept.is_file() else []
    )  # the last one's images are shown
    for setting, seed in todo[len(records) :]:
        merged, train, test, learn = prepared(setting, seed)
        original = procedure.merged(classifier_of(task.network, classes.output), merged)
        last = procedure.run(original, train, test, learn, setting.overshoot, seed, task.batch_size, task.progress)
        records.append({AXES[options.sweep]: setting.value, "Seed": seed, "Classes": setting.classes, **last.figures()})
        write_bytes(kept, json.dumps(records).encode())

    _, train, test, learn = prepared(replace(settings[-1], decay=options.decay), task.seed)
    clean = score.balanced_accuracy(procedure.confusion_of(learn(train.pixels, train.classes), test, task.batch_size))
    warnings = warnings_of(runs := pd.DataFrame(records))
    if clean < 1 / len(present) + NEAR_CHANCE:
        warnings.append(
            f"Trained on clean images, F_A reaches only {clean:.0%}. It would fail on any examples, so ℜ says little: "
            "use more images or epochs."
        )
    return ResemblanceResult(
        resemblance=runs,
        clean_accuracy=clean,
        learner=str(_fresh_model(task, options, classes.output, options.decay)),
        training_images=len(train.classes),
        test_images=len(test.classes),
        last_run=RunDetails.of(last, [classes.names[code] for code in present]),
        warnings=warnings,
    )


@draw.register
def _blocks(result: ResemblanceResult, names: Names) -> Iterator[Block]:
    axis = AXES[result.options.sweep]
    yield from resemblance_findings(result.resemblance, axis)
    yield resemblance_chart(result.resemblance, axis)
    yield from run_details(result.last_run, names)
    yield blocks.note(
        f"F_A is {result.learner}, on {result.training_images:,} images; on clean ones it reaches "
        f"{result.clean_accuracy:.0%}. Targeted DeepFool with overshoot {result.options.overshoot:g}, unless that "
        f"is varied. Tested on {result.test_images:,} images of other {names.nouns.subject}s. "
        "The matrices and images are of the "
        "last run."
    )


def resemblance_findings(runs: pd.DataFrame, axis: str) -> Iterator[Block]:
    parts = [("", runs)] if axis == "Seed" else [(f"{axis} {value:.3g}: ", part) for value, part in runs.groupby(axis)]
    for where, part in parts:
        yield blocks.finding(
            f"{where}ℜ is {part['ℜ'].mean():+.2f} (chance {part['Chance'].mean():+.2f}, ceiling "
            f"{part['Ceiling'].mean():.2f}), above 0 in {(part['ℜ'] > 0).sum()} of {len(part)} runs. Verdict on the "
            f"examples: {verdict_of(part)}."
        )


def resemblance_chart(runs: pd.DataFrame, axis: str) -> Chart:
    if runs[axis].nunique() < 6 and axis != "Seed":
        runs = runs.sort_values(axis).assign(**{axis: runs[axis].map("{:.3g}".format)})
    limits = runs.groupby(axis, as_index=False, sort=False)[["Ceiling", "Chance"]].mean()
    figure = charts.curves(limits.melt([axis], var_name="line", value_name="ℜ"), axis, "ℜ", "line", levels={"0": 0})
    figure.update_traces(mode="lines", line={"dash": "dash"})
    figure.add_scatter(x=runs[axis].to_list(), y=runs["ℜ"].to_list(), mode="markers", name="Each run")
    if axis == "Seed":
        figure.update_xaxes(dtick=1)
    return blocks.chart(f"ℜ against {axis.lower().replace('l2', 'the L2')}", figure)


def run_details(run: RunDetails, names: Names, private: bool = True) -> Iterator[Block]:
    for word, side in (("Clean", run.clean), ("Labelled", run.attacked)):
        yield blocks.pictures(
            [image for _, image in side], [f"{word}: {names.label(name)}" for name, _ in side], 6, private
        )
    classes = list(map(names.label, run.classes))[: len(run.original)]
    for title, matrix in (("F_O, the original", run.original), ("F_A, trained on the examples", run.adversarial)):
        yield blocks.chart(title, confusion(pd.DataFrame(matrix, classes, classes)))


KIND = Kind(
    name="resemblance",
    title="ℜ",
    description=(
        "Trains a fresh model, F_A, on adversarial examples labelled with their target. If it then classifies clean "
        "images, the examples resemble that class."
    ),
    options=ResemblanceOptions,
    result=lambda _: ResemblanceResult,
    run=run,
    seconds=seconds,
    subject=("sweep", "finding"),
    needs="gradients",
)
