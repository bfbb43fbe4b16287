"""Guesses at which column is the id, the label, the group or a score. Users see and can change each of them."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from featureuse._base.arrays import Ints
from featureuse.data.cells import as_text
from featureuse.data.findings import is_no_finding
from featureuse.data.ids import loosest
from featureuse.data.scores import LabelIndex, Score, matching_label, spaced

ID_WORDS = ("id", "image", "img", "file", "filename", "path", "name", "sample")
IMAGE_WORDS = ("image", "img", "file", "filename", "path", "dicom", "sop", "instance")
GROUP_WORDS = ("patient", "subject", "participant", "person", "case", "lesion", "group", "pid", "id")
_DAY, _MONTH, _YEAR = r"[0-3]?\d", r"([0-3]?\d|[^\W\d_]{3,9}\.?)", r"((19|20)\d\d|\d\d)"
_DATES = (
    rf"{_DAY}[-./ ]+{_MONTH}[-./ ]+{_YEAR}",
    rf"{_MONTH}[-./ ]+{_DAY}[-./, ]+{_YEAR}",
    r"(19|20)\d\d[01]\d[0-3]\d",
    rf"(19|20)\d\d[-./][01]?\d([-./]{_DAY})?",
)
DATE = rf"({'|'.join(_DATES)})([ T,]+\d\d?:\d\d.*)?"
LABEL_WORDS: tuple[str, ...] = (
    "dx",
    "diagnosis",
    "label",
    "class",
    "target",
    "truth",
    "y",
    "species",
    "category",
    "outcome",
)
LABEL_WORDS += ("labels", "findings", "finding")
SCORE_WORDS: tuple[str, ...] = (
    "p",
    "prob",
    "probs",
    "proba",
    "probability",
    "score",
    "scores",
    "pred",
    "preds",
    "prediction",
)
SCORE_WORDS += ("predicted", "confidence", "output", "risk", "model", "softmax", "sigmoid", "yhat", "hat")
MEASURE_WORDS: tuple[str, ...] = (
    "share",
    "area",
    "fraction",
    "ratio",
    "proportion",
    "brightness",
    "contrast",
    "sharpness",
    "border",
)
MEASURE_WORDS += ("asymmetry", "symmetry", "patch", "spacing", "padding", "coverage", "density", "quality")
FEWEST_IDS = 10
MOST_SPLIT_VALUES = 30  # of a column that may name folds


def _words(name: object) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", str(name)).lower())


def _hint(name: object, hints: Sequence[str]) -> int:
    """Higher for a name with an earlier hint in it; 0 for none."""
    return max((len(hints) - hints.index(word) for word in _words(name) if word in hints), default=0)


def is_discrete(values: pd.Series) -> bool:
    if not pd.api.types.is_float_dtype(values):
        return not pd.api.types.is_datetime64_any_dtype(values)
    sample = values.array[:2000].to_numpy(float, na_value=np.nan)
    return not ((sample != sample.round()) & ~np.isnan(sample)).any()


def id_columns(frame: pd.DataFrame) -> list[str]:
    """Columns that could name the rows, likeliest first. One that often repeats must be named like an id."""
    counts = {name: frame[name].nunique() for name in frame if is_discrete(frame[name])}
    names = [
        name
        for name, count in counts.items()
        if count >= 0.9 * len(frame) or (count >= FEWEST_IDS and _hint(name, (*IMAGE_WORDS, *GROUP_WORDS, "uid")))
    ]
    return sorted(
        names,
        key=lambda name: (
            counts[name] < frame[name].count(),
            counts[name] < 0.9 * len(frame),
            pd.api.types.is_numeric_dtype(frame[name]) and not _hint(name, ID_WORDS),
            not _hint(name, ID_WORDS),
        ),
    )


def image_id(frame: pd.DataFrame) -> str | None:
    """A column that is named after images and never repeats. With one, the rows are samples, and not boxes."""
    named = (name for name in frame if names_images(name) and is_discrete(frame[name]))
    return next((name for name in named if frame[name].nunique() == len(frame)), None)


def own_id(frame: pd.DataFrame) -> str | None:
    """Of a table by itself. A patient's id that repeats is its group, and no id of its rows."""
    names = (name for name in id_columns(frame) if frame[name].nunique() >= 0.9 * len(frame) or names_images(name))
    return next(names, None)


def names_images(name: object) -> bool:
    return bool(_hint(name, IMAGE_WORDS)) and _words(name)[-1] in (*IMAGE_WORDS, "id", "uid", "name", "index")


def propose_id(frame: pd.DataFrame, known: pd.Series | None = None) -> tuple[str | None, int]:
    """The id column that shares most values with `known`, and how many."""
    if known is None:
        return own_id(frame), 0
    keys = loosest(known).dropna()
    shared = {name: int(loosest(frame[name]).drop_duplicates().isin(keys).sum()) for name in _joinable(frame)}
    best = max(shared, key=shared.__getitem__, default=None)
    return best, shared[best] if best else 0


def propose_ids(frames: Sequence[pd.DataFrame]) -> list[str | None]:
    if len(frames) == 1:
        return [own_id(frames[0])]
    options = []
    for name in _joinable(frames[0]):
        others = [propose_id(frame, frames[0][name]) for frame in frames[1:]]
        options.append((sum(count for _, count in others), [name, *(column for column, _ in others)]))
    names = max(options, key=lambda option: option[0])[1] if options else [None] * len(frames)
    return [name and finest_id(frame, name) for frame, name in zip(frames, names, strict=True)]


def finest_id(frame: pd.DataFrame, name: str) -> str:
    """Where a patient's id repeats over images, the images' own."""
    return name if frame[name].dropna().is_unique else image_id(frame) or name


def _joinable(frame: pd.DataFrame) -> list[str]:
    """Running numbers overlap in any two tables, so they come last, and only if they are named like an id."""
    names = [name for name in id_columns(frame) if _hint(name, ID_WORDS) or not counts_rows(frame[name])]
    return sorted(names, key=lambda name: counts_rows(frame[name]))


def counts_rows(values: pd.Series) -> bool:
    return values.dtype.kind in "iuf" and bool((values.diff().iloc[1:].abs() == 1).all())


def propose_label(frame: pd.DataFrame) -> list[str]:
    """One column of classes, several one-hot columns, or a column per finding."""
    counts = {name: frame[name].nunique() for name in frame if is_discrete(frame[name])}
    classes = [name for name, count in counts.items() if 2 <= count <= max(2, len(frame) / 4)]
    findings = [
        name for name, count in counts.items() if 0 < count <= 3 and frame[name].dropna().isin([-1, 0, 1]).all()
    ]
    if len(findings) > 1 and (frame[findings] == -1).any(axis=None) and frame[findings].isna().any(axis=None):
        return findings  # as CheXpert and MIMIC-CXR give them
    named = [name for name in classes if _hint(name, LABEL_WORDS)]
    if named:
        return [max(named, key=lambda name: (_hint(name, LABEL_WORDS), -len(_words(name.rpartition(":")[2]))))]
    flags = [name for name in classes if set(frame[name].dropna().unique()) == {0, 1}]
    one_hot: list[str] = []
    for name in flags:
        run = flags[flags.index(name) :]
        while len(run) > len(one_hot) and frame[run].sum(axis=1).max() > 1:
            run.pop()
        one_hot = max(one_hot, run, key=len)
    return one_hot if len(one_hot) > 1 else []


def group_columns(frame: pd.DataFrame, labels: Ints, skip: Collection[str] = ()) -> list[str]:
    """Columns that look like the id of a lesion or patient, the one with the fewest values first."""
    found = {}
    for name in frame.columns:
        if name in skip or not is_discrete(frame[name]):
            continue
        codes, levels = pd.factorize(frame[name])
        known = codes >= 0
        rows, count = int(known.sum()), len(levels)
        if count < FEWEST_IDS or count == rows or all(re.fullmatch(DATE, str(level).strip()) for level in levels[:50]):
            continue
        many = count >= max(30, rows / 50)
        if pd.api.types.is_numeric_dtype(frame[name]):
            many = many and _pure(codes[known], labels[known])
        if many or named_like_a_group(name):
            found[name] = count
    return sorted(found, key=found.__getitem__)


def named_like_a_group(name: object) -> bool:
    return bool(_hint(name, GROUP_WORDS)) and _words(name)[-1] in (*GROUP_WORDS, "no", "nr", "number")


def _pure(codes: Ints, labels: Ints) -> bool:
    """Whether rows with one value nearly always share their label, which a measurement's rows would not."""
    order = codes.argsort(kind="stable")
    same_value = np.diff(codes[order]) == 0
    by_chance = 1 - (np.square(np.bincount(labels + 1) / len(labels))).sum()
    return same_value.sum() >= 20 and (np.diff(labels[order])[same_value] != 0).mean() < 0.1 * by_chance


def score_columns(frame: pd.DataFrame, labels: Collection[str], *, only_scores: bool = False) -> list[str]:
    """Columns that look like a model's scores: those named after labels, else fractions that something marks as such.

    Lying between 0 and 1 is not enough, since shares of an image do too. `only_scores` says that the table is a
    model's own, and holds no features.
    """
    numeric = [name for name in frame if pd.api.types.is_float_dtype(frame[name]) and not is_discrete(frame[name])]
    index = LabelIndex(labels)
    named = {name: label for name in numeric if (label := index.named(name))}
    fractions = [
        name for name in numeric if frame[name].dropna().between(0, 1).all() and not _hint(name, MEASURE_WORDS)
    ]
    if named:
        # The model may call a label something else. That score is kept, and is reported as lacking a partner.
        prefixes = tuple({spaced(name).removesuffix(spaced(label)) for name, label in named.items()} - {""})
        alike = [name for name in numeric if spaced(name).startswith(prefixes) or (only_scores and name in fractions)]
        lacking = {label for label in labels if not is_no_finding(label)} - set(named.values())
        return [name for name in numeric if name in named or (lacking and name in alike)]
    hinted = [name for name in fractions if ":" in name or _hint(name, SCORE_WORDS)]
    add_up = len(fractions) > 1 and np.allclose(frame[fractions].dropna().sum(axis=1), 1, atol=0.02)
    alone = frame.shape[1] - len(fractions) <= 2  # beside an id and a label
    return hinted or (fractions if add_up or alone else [])


def could_be_feature(values: pd.Series, labels: Collection[str]) -> bool:
    """Neither an id nor a model's score."""
    if pd.api.types.is_numeric_dtype(values):
        named_like_a_score = ":" in str(values.name) or matching_label(str(values.name), labels)
        return not (named_like_a_score or (is_discrete(values) and _hint(values.name, ("id",))))
    return values.dtype.kind in "mM" or values.nunique() <= min(len(values) / 10, 200)


def split_columns(frame: pd.DataFrame) -> dict[str, list[str]]:
    """The columns that could mark the training rows, each with its values."""
    few = [name for name in frame if is_discrete(frame[name]) and frame[name].nunique() <= MOST_SPLIT_VALUES]
    return {name: sorted(as_text(frame[name]).dropna().unique()) for name in few}


def says_more(column: str, label: str) -> bool:
    """Whether a score's name may mean something else than its label, as 'pericardial effusion' does for 'effusion'."""
    return bool(set(_words(Score.of(column).target)) - {*_words(label), *SCORE_WORDS, "class", "logit", "logits"})
