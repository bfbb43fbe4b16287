"""Computing whatever a study lacks."""

from collections.abc import Callable
from contextlib import ExitStack

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools
from featureuse._base.cluster import HERE, Machine
from featureuse._base.errors import InputError
from featureuse._base.progress import Progress
from featureuse.data.images import Unreachable
from featureuse.features import scoring
from featureuse.features.options import Examples
from featureuse.features.recipe import Recipe
from featureuse.storage import hashes
from featureuse.storage.cache import Writer
from featureuse.storage.folder import StudyFolder
from featureuse.study.columns import Computed, model_files
from featureuse.study.dataset import FILE_KINDS
from featureuse.study.embeddings import Embeddings
from featureuse.study.features import VALUE_COLUMNS, inputs_of, recipe_of
from featureuse.study.first_sample import FIRST_LOOK, first_sample
from featureuse.study.models import load_network
from featureuse.study.snapshot import Snapshot, snapshot


def compute_columns(
    study: StudyFolder, progress: Progress, machine: Machine = HERE, look: Callable[[StudyFolder], Snapshot] = snapshot
) -> Snapshot:
    """Settings and files may change meanwhile, so this goes on until nothing is missing."""
    state = look(study)
    state.dataset.labels  # noqa: B018  (a mistake in the data is reported as such, not once per model)
    while state.pending:
        _hash_files(state, progress)
        first = first_sample(look(study))
        for rows, report in ((first, _of_the_sample(progress)), (~first, progress)):
            for step in (_predict, _score):
                step(look(study), rows, report, machine)
        _embed(look(study), progress, machine)
        before, state = state, look(study)
        if state is before:
            raise InputError(f"Nothing could be saved in '{study.folder / 'cache'}'. Check that it can be written to.")
    return state


def _of_the_sample(progress: Progress) -> Progress:
    return lambda step, done, total: progress(step + FIRST_LOOK, done, total)


def _hash_files(state: Snapshot, progress: Progress) -> None:
    files = state.dataset.files[state.pending_rows]
    working = [model for model in state.settings.models if model.name not in state.errors]
    models = [model_files(state.study, model.network) for model in working if model.network]
    images = [files[[kind, f"{kind}_stamp"]].set_axis(["path", "stamp"], axis=1) for kind in FILE_KINDS]
    hashes.learn(state.study.folder, pd.concat([*models, *images]), progress)


def _open(
    stack: ExitStack, parts: list[Computed], among: Bools
) -> tuple[list[tuple[Writer, list[str]]], np.ndarray, Bools]:
    """Each part's writer and keys, the rows that any of them lacks, and which lacks which."""
    pending = np.array([part.pending & part.keys.notna().to_numpy() for part in parts if part.keys is not None])
    rows = np.flatnonzero(pending.any(axis=0) & among)
    writers = [
        (stack.enter_context(part.store.adding()), part.keys.iloc[rows].to_list())
        for part in parts
        if part.store and part.keys is not None
    ]
    return writers, rows, pending[:, rows]


def _predict(state: Snapshot, among: Bools, progress: Progress, machine: Machine) -> None:
    networks, parts = [], []
    for model in state.settings.models:
        part = state.models[model.name]
        if model.network and isinstance(part, Computed) and part.store and part.pending[among].any():
            progress("Loading the models", 0, 1)
            try:
                networks.append(load_network(state.study, model))
                parts.append(part)
            except InputError as error:
                part.store.fail(str(error))
    if not networks:
        return
    from featureuse.models.predict import predict

    with ExitStack() as stack:
        writers, rows, pending = _open(stack, parts, among)
        for batch in predict(
            networks, state.dataset.files["image"].iloc[rows].to_list(), pending, machine, state.settings.seed
        ):
            for (writer, keys), outputs, lacks in zip(writers, batch.outputs, pending, strict=True):
                for row, values, problem in zip(batch.rows, outputs, batch.problems, strict=True):
                    if lacks[row]:
                        writer.add(keys[row], problem=problem, **{str(index): v for index, v in enumerate(values)})
            progress("Running the models", batch.rows.stop, len(rows))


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


def _score(state: Snapshot, among: Bools, progress: Progress, machine: Machine) -> None:
    if not (among.any() and (lacking := _lacking(state, by_example=False))):
        return
    recipes = [recipe for recipe, _ in lacking]
    inputs = [inputs_of(state.dataset, recipe, state.settings.seed)[0] for recipe in recipes]
    with ExitStack() as stack:
        writers, rows, pending = _open(stack, [part for _, part in lacking], among)
        needed = (
            {index: inputs[index][row] for index in np.flatnonzero(lacks).tolist()}
            for row, lacks in zip(rows, pending.T, strict=True)
        )
        work = scoring.tasks(state.dataset.files.iloc[rows], needed)
        for row, values in enumerate(scoring.score(recipes, work, len(rows), machine)):
            for index, measured in values.items():
                writer, keys = writers[index]
                column = VALUE_COLUMNS.get(type(measured.value), "number")
                writer.add(keys[row], problem=measured.problem, **{column: measured.value})
            progress("Measuring features", row + 1, len(rows))
