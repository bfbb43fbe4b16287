"""Trying the usual input sizes and normalisations on a sample of a study's images."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse._base.errors import InputError, listing
from featureuse._base.progress import Progress
from featureuse.data import proposals
from featureuse.data.ids import match_ids, require_unique
from featureuse.data.scores import matching_label
from featureuse.data.tables import read_table
from featureuse.evaluation import rates
from featureuse.evaluation.meaning import partners
from featureuse.models.spec import USUAL_NORMALISATION, Preprocessing
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Model
from featureuse.study.changes.models import put_model
from featureuse.study.dataset import Dataset
from featureuse.study.models import load_network
from featureuse.study.training_rows import training_rows

SIZES = (32, 64, 96, 128, 160, 192, 224, 256, 299, 384, 512)
CROPS = ((256, 224), (342, 299))  # torchvision's, of its ResNets and of Inception
NORMALISATIONS = [
    *({"pixel_format": name, "mean": mean, "std": std} for name, (mean, std) in USUAL_NORMALISATION.items()),
    {"pixel_format": "rgb", "mean": (0.5,) * 3, "std": (0.5,) * 3},
    {"pixel_format": "rgb", "mean": (0,) * 3, "std": (1,) * 3},
]
LABELLED_IMAGES, SCORED_IMAGES = 160, 24
FINALISTS, FINAL_IMAGES = 3, 800  # which take about as long again as the first round
LEAST_GAIN = 0.005  # of AUC: less does not show in two digits
STANDARD_ERRORS = 2.8  # one-sided 5%, shared among about 20 candidates
SAME_SCORES = 0.002
NO_PROOF = (
    "So the labels cannot tell whether it is set up as in training: a wrong size can even help a model that follows a "
    "shortcut. Ask its maker, or compare with a few scores from their code."
)


@dataclass(frozen=True)
class Search:
    finding: str
    tried: pd.DataFrame
    better: Preprocessing | None


def against_labels(dataset: Dataset, model: Model, seed: int, progress: Progress) -> Search:
    """All settings are tried on a few images. The best of them then meet the model's own on more."""
    labels = dataset.label_text[_with_image(dataset) & ~training_rows(dataset, model)].dropna()
    names, rng = list(labels.unique()), np.random.default_rng(seed)
    shuffled = labels.iloc[rng.permutation(len(labels))]
    # The labels take turns, so that rare ones are in the sample.
    rows = shuffled.groupby(shuffled).cumcount().sort_values(kind="stable").index[:FINAL_IMAGES]
    meant = partners(model.classes, names, model.stands_for).values()
    positive = np.column_stack([labels[rows].isin(covered) for covered in meant])
    if not (judged := positive.any(axis=0) & ~positive.all(axis=0)).any():
        raise InputError("This needs images with and without one of the model's classes. Check the class names.")

    def auc(scores: Floats, chosen: Ints | slice = slice(None)) -> float:
        return _mean_auc(scores[chosen][:, judged], positive[: len(scores)][chosen][:, judged])

    tried = _tried(dataset, model, rows[:LABELLED_IMAGES], auc, progress)
    table = _table(tried, "AUC", auc).sort_values("AUC", ascending=False)
    current, *others = tried
    finalists = [current, *sorted(others, key=lambda recipe: -auc(tried[recipe]))[:FINALISTS]]
    scores = {recipe: tried[recipe] for recipe in finalists}
    if len(rows) > LABELLED_IMAGES:
        scores_of = _scorer(dataset, model, rows[LABELLED_IMAGES:])[1]
        for done, recipe in enumerate(finalists, 1):
            progress("Comparing the best on more images", done, len(finalists))
            scores[recipe] = np.r_[tried[recipe], scores_of(recipe)]
    best = max(finalists, key=lambda recipe: auc(scores[recipe]))
    before, after = auc(scores[current]), auc(scores[best])
    if after - before < LEAST_GAIN:
        return Search(
            f"On {len(rows)} images, none of the usual settings has a higher AUC than its own, "
            f"{before:.2f}. {NO_PROOF}",
            table,
            None,
        )
    resamples = rng.integers(len(rows), size=(200, len(rows)))
    error = np.std([auc(scores[best], chosen) - auc(scores[current], chosen) for chosen in resamples])
    gain = f"On {len(rows)} images, the AUC rises from {before:.2f} to {after:.2f}"
    gain += f" with {best.resizing}, and {best.normalisation}."
    if after - before > STANDARD_ERRORS * error:
        return Search(gain, table, best)
    return Search(f"{gain} That could be chance. {NO_PROOF}", table, None)


def against_own_scores(dataset: Dataset, model: Model, file: Path, progress: Progress) -> Search:
    """`file` has ids, and the scores that the user's own code gave, in columns named after the classes."""
    frame, ids = read_table(file).frame, dataset.joined.ids
    id_column = proposals.propose_id(frame, ids)[0]
    numeric = [name for name in frame.select_dtypes("number") if name != id_column]
    columns = {name: target for name in numeric if (target := matching_label(name, model.classes))}
    if not columns and len(numeric) == len(model.classes):
        columns = dict(zip(numeric, model.classes, strict=True))
    if id_column is None or not columns:
        raise InputError(f"'{file.name}' needs a column of ids, and scores named like {listing(model.classes)}.")
    frame = frame.dropna(subset=list(columns)).reset_index(drop=True)
    require_unique(frame[id_column], file.name)
    found = match_ids(ids, frame[id_column])
    if not len(matched := np.flatnonzero((found >= 0) & _with_image(dataset))[:SCORED_IMAGES]):
        raise InputError(f"No id of '{file.name}' names an image of this study. Use ids such as {listing(ids[:2])}.")
    wanted = frame[list(columns)].to_numpy(float)[found[matched]]
    outputs = [model.classes.index(name) for name in columns.values()]

    def gap(scores: Floats) -> float:
        return float(np.nanmax(np.abs(scores[:, outputs] - wanted)))

    tried = _tried(dataset, model, ids.index[matched], lambda scores: -gap(scores), progress, enough=-SAME_SCORES)
    current, best = next(iter(tried)), min(tried, key=lambda recipe: gap(tried[recipe]))
    table = _table(tried, "Largest difference", gap).sort_values("Largest difference")
    finding = f"On {len(matched)} images, these scores differ from yours by at most {gap(tried[current]):.4f}."
    if gap(tried[current]) <= SAME_SCORES:
        return Search(f"{finding} They are the same.", table, None)
    if gap(tried[best]) > gap(tried[current]) / 4:
        cure = "No usual setting comes much closer: check the class order, the outputs and the weights."
        return Search(f"{finding} {cure}", table, None)
    closer = f"With {best.resizing}, and {best.normalisation}, it is {gap(tried[best]):.4f}."
    return Search(f"{finding} {closer}", table, best)


def adopt(study: StudyFolder, model: Model, recipe: Preprocessing) -> None:
    """What was a guess stays one."""
    assert model.network
    network = model.network.model_copy(update={"preprocessing": recipe})
    put_model(study, model.model_copy(update={"network": network.with_guesses(network.assumed)}), model.name)


def _with_image(dataset: Dataset) -> Bools:
    return dataset.files["image"].notna().to_numpy()


def _scorer(dataset: Dataset, model: Model, rows: pd.Index) -> tuple[Preprocessing, Callable[[Preprocessing], Floats]]:
    """The model's own settings, and a function from any to the scores of these rows."""
    from featureuse.models.network import Network
    from featureuse.models.predict import predict

    loaded, images = load_network(dataset.study, model), dataset.files["image"][rows].to_list()

    def scores(recipe: Preprocessing) -> Floats:
        network = Network(loaded.body.cpu(), loaded.spec.model_copy(update={"preprocessing": recipe, "copies": 1}))
        return network.spec.scores(np.concatenate([batch.outputs[0] for batch in predict([network], images)]))

    return loaded.preprocessing, scores


def _tried(
    dataset: Dataset,
    model: Model,
    rows: pd.Index,
    merit: Callable[[Floats], float],
    progress: Progress,
    enough: float = np.inf,
) -> dict[Preprocessing, Floats]:
    """The scores of its own settings first. Then one thing changes at a time, from the best so far."""
    own, scores = _scorer(dataset, model, rows)
    sizes = [{"size": (side, side), "crop": None, "pipeline": None} for side in SIZES]
    sizes += [{"size": (outer, outer), "crop": (inner, inner), "pipeline": None} for outer, inner in CROPS]
    # Only given scores can tell interpolations apart.
    finer = [[{"interpolation": name} for name in ("bilinear", "bicubic", "nearest")]] if np.isfinite(enough) else []
    rounds: list[list[Any]] = [NORMALISATIONS, sizes, NORMALISATIONS, *finer]
    done = 0
    tried = {own: scores(own)}
    for changes in rounds:
        best = max(tried, key=lambda recipe: merit(tried[recipe]))
        if merit(tried[best]) >= enough:
            break
        for change in changes:
            progress("Trying sizes and normalisations", done := done + 1, sum(map(len, rounds)))
            if (recipe := best.model_copy(update=change)) not in tried:
                with suppress(InputError):  # many networks take one size only
                    tried[recipe] = scores(recipe)
    return tried


def _mean_auc(scores: Floats, positive: Bools) -> float:
    each = pd.Series([rates.auc(*pair) for pair in zip(scores.T, positive.T, strict=True)])
    return float(each.mean()) if each.notna().any() else 0.5


def _table(tried: dict[Preprocessing, Floats], title: str, measure: Callable[[Floats], float]) -> pd.DataFrame:
    rows = [
        (recipe.resizing, recipe.interpolation, recipe.normalisation, measure(scores))
        for recipe, scores in tried.items()
    ]
    return pd.DataFrame(rows, columns=["Size", "Interpolation", "Normalisation", title])
