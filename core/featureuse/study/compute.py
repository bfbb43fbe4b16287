"""Computing whatever a study lacks."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools, Ints
from featureuse._base.cluster import HERE, Machine
from featureuse._base.errors import InputError
from featureuse._base.parallel import single_threaded_blas
from featureuse._base.progress import Progress
from featureuse.data.images import Unreachable
from featureuse.features import scoring
from featureuse.features.options import Examples
from featureuse.features.recipe import Recipe
from featureuse.storage import hashes
from featureuse.storage.folder import StudyFolder
from featureuse.study.columns import Computed, model_files
from featureuse.study.dataset import FILE_KINDS
from featureuse.study.embeddings import Embeddings
from featureuse.study.features import VALUE_COLUMNS, inputs_of, recipe_of
from featureuse.study.models import load_network
from featureuse.study.snapshot import Snapshot, snapshot
from featureuse.study.work_order import looks_passed, work_order

PREDICTING, MEASURING = "Running the models", "Measuring features"


def compute_columns(
    study: StudyFolder, progress: Progress, machine: Machine = HERE, look: Callable[[StudyFolder], Snapshot] = snapshot
) -> Snapshot:
    """Settings and files may change meanwhile, so this goes on until nothing is missing."""
    state = look(study)
    state.dataset.labels  # noqa: B018  (a mistake in the data is reported as such, not once per model)
    while state.pending:
        _hash_files(state, progress)
        for step in (_predict, _score, _embed):
            step(look(study), progress, machine)
        before, state = state, look(study)
        if state is before:
            raise InputError(f"Nothing could be saved in '{study.folder / 'cache'}'. Check that it can be written to.")
    return state


def _hash_files(state: Snapshot, progress: Progress) -> None:
    files = state.dataset.files[state.pending_rows]
    working = [model for model in state.settings.models if model.name not in state.errors]
    models = [model_files(state.study, model.network) for model in working if model.network]
    images = [files[[kind, f"{kind}_stamp"]].set_axis(["path", "stamp"], axis=1) for kind in FILE_KINDS]
    hashes.learn(state.study.folder, pd.concat([*models, *images]), progress)


def _lacked(part: Computed) -> Bools:
    assert part.keys is not None
    return part.pending & part.keys.notna().to_numpy()


def _rows_to_do(state: Snapshot, parts: list[Computed]) -> Ints:
    order = work_order(state)
    return order[np.logical_or.reduce([_lacked(part) for part in parts])[order]]


class _Filling:
    """The stores of some parts, while these rows are added to them. Rows are named by their place among those."""

    def __init__(self, stack: ExitStack, parts: list[Computed], rows: Ints) -> None:
        self.lacks = np.array([_lacked(part)[rows] for part in parts], bool).reshape(len(parts), len(rows))
        self._writers = [stack.enter_context(part.store.adding()) for part in parts if part.store]
        self._keys = [part.keys.iloc[rows].to_list() for part in parts if part.keys is not None]
        self._looks = 0

    def add(self, part: int, place: int, **values: Any) -> None:
        if self.lacks[part, place]:
            self._writers[part].add(self._keys[part][place], **values)

    def reached(self, done: int) -> None:
        """What a provisional answer needs is saved at once."""
        if looks_passed(done) > self._looks:
            self._looks = looks_passed(done)
            for writer in self._writers:
                writer.save()


class _Scoring(_Filling):
    def __init__(self, stack: ExitStack, state: Snapshot, lacking: list[tuple[Recipe, Computed]], rows: Ints) -> None:
        super().__init__(stack, [part for _, part in lacking], rows)
        self.recipes = [recipe for recipe, _ in lacking]
        inputs = [inputs_of(state.dataset, recipe, state.settings.seed)[0] for recipe in self.recipes]
        needed = (
            {index: inputs[index][row] for index in np.flatnonzero(lacks).tolist()}
            for row, lacks in zip(rows, self.lacks.T, strict=True)
        )
        self.tasks = scoring.tasks(state.dataset.files.iloc[rows], needed)

    def keep(self, place: int, values: dict[int, scoring.Measured]) -> None:
        for index, measured in values.items():
            column = VALUE_COLUMNS.get(type(measured.value), "number")
            self.add(index, place, problem=measured.problem, **{column: measured.value})


def _predict(state: Snapshot, progress: Progress, machine: Machine) -> None:
    """On this processor, the scorers measure each image while it is decoded. They would hold back a GPU."""
    networks, parts = [], []
    for model in state.settings.models:
        part = state.models[model.name]
        if model.network and isinstance(part, Computed) and part.store and part.pending.any():
            progress("Loading the models", 0, 1)
            try:
                networks.append(load_network(state.study, model))
                parts.append(part)
            except InputError as error:
                part.store.fail(str(error))
    if not networks:
        return
    from featureuse.models import devices
    from featureuse.models.predict import predict

    rows = _rows_to_do(state, parts)
    shared = not machine.scheduler and devices.pick(machine.device).type == "cpu"
    with ExitStack() as stack, single_threaded_blas():
        outputs = _Filling(stack, parts, rows)
        scorers = _Scoring(stack, state, _lacking(state, by_example=False) if shared else [], rows)
        measuring = (partial(scoring.measured, scorers.recipes, task) for task in scorers.tasks if scorers.recipes)
        images = state.dataset.files["image"].iloc[rows].to_list()
        for batch in predict(networks, images, outputs.lacks, machine, state.settings.seed, measuring):
            for index, values in enumerate(batch.outputs):
                for place, own, problem in zip(batch.rows, values, batch.problems, strict=True):
                    outputs.add(index, place, problem=problem, **{str(column): v for column, v in enumerate(own)})
            for place, measured in batch.alongside.items():
                scorers.keep(place, measured)
            outputs.reached(batch.rows.stop)
            scorers.reached(batch.rows.stop)
            progress(PREDICTING, batch.rows.stop, len(rows))


def _lacking(state: Snapshot, *, by_example: bool) -> list[tuple[Recipe, Computed]]:
    """One feature for each store that lacks rows: two features with the same settings share theirs."""
    lacking = {}
    for feature in state.settings.features:
        part = state.features[feature.name]
        if isinstance(part, Computed) and part.store and part.pending.any():
            recipe = recipe_of(state.dataset, feature)
            if isinstance(recipe.options, Examples) == by_example:
                lacking[part.store.folder] = recipe, part
    return list(lacking.values())


def _embed(state: Snapshot, progress: Progress, machine: Machine) -> None:
    for recipe, part in _lacking(state, by_example=True):
        assert isinstance(recipe.options, Examples)
        assert part.store
        embeddings = Embeddings(
            state.study.folder, state.hashed["image"], recipe.options.backbone, recipe.options.parts
        )
        try:
            embeddings.compute(state.dataset.files["image"], part.pending, progress, machine)
        except Unreachable:
            raise
        except InputError as error:
            part.store.fail(str(error))


def _score(state: Snapshot, progress: Progress, machine: Machine) -> None:
    if not (lacking := _lacking(state, by_example=False)):
        return
    rows = _rows_to_do(state, [part for _, part in lacking])
    with ExitStack() as stack:
        scorers = _Scoring(stack, state, lacking, rows)
        for place, values in enumerate(scoring.score(scorers.recipes, scorers.tasks, len(rows), machine)):
            scorers.keep(place, values)
            scorers.reached(place + 1)
            progress(MEASURING, place + 1, len(rows))
