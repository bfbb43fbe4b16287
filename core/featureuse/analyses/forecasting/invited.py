"""Which shortcuts the data invites, before there is a model. docs/method.md, "Forecast"."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse._base.errors import InputError, counted
from featureuse._base.progress import silent
from featureuse.analyses.forecasting.forecast import levels_in
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import Options
from featureuse.analyses.result import Frame, Result, draw
from featureuse.analyses.task import Task
from featureuse.data import proposals
from featureuse.data.cells import as_text
from featureuse.data.findings import labels_covered
from featureuse.data.kinds import Column
from featureuse.data.names import Names, joined, uncapitalised
from featureuse.evaluation.rates import auc
from featureuse.explain import likeness
from featureuse.features.splitting import Smoother
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Grid
from featureuse.study.embeddings import Embeddings
from featureuse.study.snapshot import Snapshot
from featureuse.usage.answer import answer
from featureuse.usage.levels import levels_or_bins, named_levels
from featureuse.usage.question import Question, Rules
from featureuse.usage.sites import SharedLevels

FOLDS, BINS, MOST_CLASSES, MOST_LEVELS, MOST_TOLD = 5, 8, 20, 20, 6
FEWEST = 30  # patients on either side of an AUC, whose error is then under 0.08
TELLS, READABLE = 0.65, 0.7  # AUCs. Conventions
SPLIT_WORDS = r"(?i)^(train|test|val|dev|hold|tun)"


class InvitedOptions(Options):
    images: int = Field(4000, ge=0, le=20_000, title="Images", description="With 0, only the table is read.")


class InvitedResult(Result[InvitedOptions]):
    features: Frame
    """A row per `feature`: the `label` that it predicts best, that `auc`, and the `level` at which the label is
    commonest; the AUC with which it is `readable` from
    the images; the strength that is `detectable` in an audit; and the labels in which it is `constant`."""


def run(task: Task, options: InvitedOptions) -> InvitedResult:
    state, labels = task.state, task.state.dataset.labels
    if not labels.discrete:
        raise InputError("This needs classes, but the label is a continuous target.")
    rows, groups = np.flatnonzero(labels.codes >= 0), state.groups.to_numpy()
    classes = {name: labels.are(labels_covered([name], labels.names))[rows] for name in labels.conditions}
    classes = {name: cases for name, cases in classes.items() if _enough(cases, groups[rows])}
    classes = dict(sorted(classes.items(), key=lambda pair: pair[1].sum())[-MOST_CLASSES:])
    folds = np.random.default_rng(task.seed).integers(FOLDS, size=groups.max() + 1)[groups[rows]]
    described, embeddings, smoother, one_each = _described(task, rows, options.images)
    detectable, levels, table = _detectable(state, rows), levels_in(state, pd.DataFrame()), []
    for name in state.feature_names:
        column = state.column(name)
        codes = _codes(column, rows, BINS)
        aucs = pd.Series(
            {label: round(_predicts(codes, cases, folds), 6) for label, cases in classes.items()}, dtype=float
        )
        table.append(
            {
                "feature": name,
                "label": aucs.idxmax() if len(aucs) else "",
                "auc": aucs.max(),
                "level": _commonest(levels[name], rows, classes[str(aucs.idxmax())])
                if name in levels and len(aucs)
                else "",
                "readable": _readable(smoother, _codes(column, one_each, 3)) if smoother else np.nan,
                "detectable": detectable[name],
                "constant": _constant(column, rows, classes, state.names),
            }
        )
    features = pd.DataFrame(table, columns=["feature", "label", "auc", "level", "readable", "detectable", "constant"])
    return InvitedResult(
        features=features.sort_values("auc", ascending=False, ignore_index=True),
        warnings=list(_leaks(state, described, embeddings)),
    )


def _commonest(levels: SharedLevels, rows: Ints, cases: Bools) -> str:
    """A small level counts for less, or chance would name it."""
    codes = levels.here[rows]
    return levels.phrases[
        np.argmax((np.bincount(codes, cases) + FEWEST * cases.mean()) / (np.bincount(codes) + FEWEST))
    ]


def _enough(side: Bools, groups: Ints) -> bool:
    return min(len(np.unique(groups[rows])) for rows in (side, ~side)) >= FEWEST


def _codes(column: Column, rows: Ints, bins: int) -> Ints:
    """A blank is a level, since it can tell as much as a value."""
    known, codes = ~np.isnan(values := column.values[rows]), np.zeros(len(rows), np.intp)
    if known.any():
        spread_out = column.kind == "numeric" and bins > 3
        ranks = np.searchsorted(np.quantile(values[known], np.arange(1, bins) / bins), values[known])
        codes[known] = 1 + (ranks if spread_out else levels_or_bins(column, values[known], bins)[0])
    return codes


def _predicts(codes: Ints, cases: Bools, folds: Ints) -> float:
    """Each fold's AUC, with the share of cases at each level taken from the other folds."""
    aucs = []
    for tested in (folds == fold for fold in range(FOLDS)):
        hits, counts = (np.bincount(codes[~tested], weights, codes.max() + 1) for weights in (cases[~tested], None))
        aucs.append(auc(((hits + cases[~tested].mean()) / (counts + 1))[codes[tested]], cases[tested]))
    return float(pd.Series(aucs).mean())


def _described(task: Task, rows: Ints, most: int) -> tuple[Ints, Floats, Smoother | None, Ints]:
    """A sample's descriptions, and a fit to one image a patient, who could otherwise be recognised."""
    state, images = task.state, task.files["image"]
    rows = rows[images.notna().to_numpy()[rows]]
    chosen = np.sort(np.random.default_rng(task.seed).permutation(rows)[:most])
    if len(chosen) < 2 * FEWEST:
        return chosen[:0], np.empty((0, 0)), None, chosen[:0]
    store = Embeddings(state.study.folder, state.hashed["image"])
    store.compute(images, images.index.isin(chosen), task.progress, task.machine)
    chosen, embeddings = store.of(chosen)
    first = ~state.groups[chosen].duplicated().to_numpy()
    smoother = Smoother(embeddings[first].astype(np.float32), store.views) if first.sum() >= 2 * FEWEST else None
    return *Embeddings(state.study.folder, state.hashed["image"], parts=1).of(chosen), smoother, chosen[first]


def _readable(smoother: Smoother, codes: Ints) -> float:
    """The AUC of the level that shows best, each image as the others predict it."""
    counts = np.bincount(codes)
    levels = [code for code in np.argsort(-counts)[:MOST_LEVELS] if FEWEST <= counts[code] <= len(codes) - FEWEST]
    having = codes[:, None] == levels
    predicted = smoother.predicted(having.astype(np.float32))
    return max((auc(*pair) for pair in zip(predicted.T, having.T, strict=True)), default=np.nan)


def _detectable(state: Snapshot, rows: Ints) -> dict[str, float]:
    """From an audit of a random score. NaN where that cannot be tested."""
    if not (names := state.feature_names):
        return {}
    label = [state.dataset.joined.resolve(name) for name in state.settings.data.label]
    columns = {name: state.column(name) for name in names}
    table = state.dataset.frame[label].assign(
        **{name: column.values for name, column in columns.items() if name not in label}
    )
    table = table.iloc[rows].assign(**{"(score)": np.random.default_rng(0).normal(size=len(rows))})
    kinds = {name: f"angle:{own.period}" if own.kind == "angle" else own.kind for name, own in columns.items()}
    groups = pd.factorize(state.groups[rows])[0]
    question = Question.checked(
        table, label, "(score)", names, None, kinds, (), groups if groups.max() + 1 < len(rows) else None
    )
    verdicts = answer(question, Rules.checked(None, "combined", state.settings.audit.alpha, "fdr", 0), silent).verdicts
    return dict(zip(verdicts["feature"], verdicts["detectable"], strict=True))


def _constant(column: Column, rows: Ints, classes: dict[str, Bools], names: Names) -> str:
    known = ~np.isnan(values := column.values[rows])
    if len(np.unique(values[known])) < 2:
        return ""
    levels, found = named_levels(column, values[known], names.wording(column.name)), dict[str, list[str]]()
    for label, cases in list(classes.items())[::-1]:
        if known[cases].all() and len(np.unique(values[cases])) == 1:
            phrase = levels.phrases[levels.codes[cases[known]][0]]
            found.setdefault(phrase, []).append(f"{cases.sum():,} of {uncapitalised(names.label(label))}")
    return " ".join(f"All {joined(labels)} are {names.samples} {phrase}." for phrase, labels in found.items())


def _leaks(state: Snapshot, described: Ints, embeddings: Floats) -> Iterator[str]:
    frame, subject = state.dataset.frame, state.names.nouns.subject
    for name, values in proposals.split_columns(frame).items():
        if sum(bool(re.match(SPLIT_WORDS, value)) for value in values) < 2:
            continue
        parts = as_text(frame[name])
        if shared := int((parts.groupby(state.groups).nunique() > 1).sum()):
            yield (
                f"{counted(shared, f'{subject} lies', f'{subject}s lie')} on both sides of '{name}', counting "
                f"identical images as one. A model can recognise them, and look better than it is. Split by {subject}."
            )
        if not state.settings.data.group:
            yield f"No group is set, so one {subject} may lie on both sides of '{name}' unseen."
        if len(described) >= likeness.FEWEST:
            nearest, cosines = likeness.near_copies(embeddings)
            sides, groups = pd.factorize(parts)[0][described], state.groups.to_numpy()[described]
            across = (sides != sides[nearest]) & (np.minimum(sides, sides[nearest]) >= 0) & (groups != groups[nearest])
            if count := int((across & (cosines >= likeness.NEAR_COPY)).sum()):
                yield (
                    f"Of {len(described):,} images that were compared, {counted(count, 'has', 'have')} a near-copy "
                    f"under another {subject} on another side of '{name}'. Near-copies, under Discover, lists them."
                )


@draw.register
def _blocks(result: InvitedResult, names: Names) -> Iterator[Block]:
    table = result.features.astype(dict.fromkeys(["auc", "readable", "detectable"], float))
    if table.empty:
        yield blocks.finding("No feature is chosen, so nothing is known of the shortcuts in this data.")
        return
    telling = table[table["auc"] >= TELLS]
    if table["auc"].isna().all():
        yield blocks.finding(f"No label has {FEWEST} {names.nouns.subject}s, so this data cannot tell what it invites.")
    elif telling.empty:
        yield blocks.finding(f"None of these features predicts a label with an AUC of {TELLS}. Others may.")
    for row in telling.head(MOST_TOLD).to_dict("records"):
        if pd.isna(row["readable"]):
            seen = "It is unknown whether it shows in the images."
        elif row["readable"] >= READABLE:
            seen = f"It shows in the images (AUC {row['readable']:.2f}), so a model can learn it."
        else:
            seen = f"A general network hardly reads it from the images (AUC {row['readable']:.2f}). A trained one may."
        yield blocks.finding(
            f"{names.feature(row['feature'])} alone predicts {uncapitalised(names.label(row['label']))} with an AUC of "
            f"{row['auc']:.2f}{', and it is commonest ' + row['level'] if row['level'] else ''}. {seen}"
        )
    for row in table[table["constant"] != ""].head(MOST_TOLD).to_dict("records"):
        yield blocks.finding(f"{row['constant']} Among them, no audit can see whether a model uses that.")
    shown = {
        "Feature": table["feature"].map(names.feature),
        "Predicts": table["label"].map(names.label),
        "With an AUC of": table["auc"].round(2),
        "Read from the images (AUC)": table["readable"].round(2),
        "Weakest use that an audit would see": [
            f"{size:.2f} of 1" if pd.notna(size) else "It would see none" for size in table["detectable"]
        ],
    }
    yield Grid("invited", pd.DataFrame(shown))
    yield blocks.note("A true sign predicts the label too. It is a shortcut if it would not do so at another site.")


KIND = Kind(
    name="invited",
    title="Shortcuts that the data invites",
    description=(
        "How well each feature predicts the label, and how well it shows in the images. The first time, it downloads a "
        "pretrained network of 47 MB."
    ),
    options=InvitedOptions,
    result=lambda _: InvitedResult,
    run=run,
    subject=(),
    needs=None,
    of_model=False,
    all_features=True,
)
