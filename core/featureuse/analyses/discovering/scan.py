"""Visual properties that a score follows, and that nobody has asked about. It needs only images and scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import ndtri

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse._base.errors import InputError, counted
from featureuse._base.progress import silent
from featureuse.analyses.confirming.edit_choice import edits_of
from featureuse.analyses.discovering.cards import Card, cards
from featureuse.analyses.discovering.naming import name_cards
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import Options
from featureuse.analyses.result import Frame, Result, draw
from featureuse.analyses.task import Task
from featureuse.data.filters import Filter
from featureuse.data.names import Names, Wording, uncapitalised
from featureuse.data.proposals import could_be_feature
from featureuse.data.scores import Score
from featureuse.explain import candidates
from featureuse.explain.edits import PlacedEdit
from featureuse.features.wording import column_title
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Offer
from featureuse.independence.interactions import simple_functions
from featureuse.models import words_files
from featureuse.storage.settings import Feature, Settings
from featureuse.study.columns import Computed
from featureuse.study.embeddings import Embeddings
from featureuse.usage import harm
from featureuse.usage.answer import answer
from featureuse.usage.question import Question, Rules, as_variable
from featureuse.usage.ranking import by_prominence
from featureuse.usage.sentences import gap_in_words, no_clear_gap, percent
from featureuse.usage.verdicts import NOT_TESTABLE, USED

MIN_SCANNED, MOST_SCORES, MOST_COLUMNS = 100, 32, 60
LEAST_SHARE = 0.01  # of a score's variation, below which a candidate is not worth a look
VARIANT = 0.8
COMMON = 0.65  # of a known thing that more images have, anything may be a part by chance
RELATED = 0.2  # the strength from which a known column is named
FEWEST_IN_LABEL, MOST_LABELS = 20, 8
OVERLAP = 0.3  # the correlation from which an earlier candidate is named

NO_HALF = "A scan tests what it finds on half of the images, and that half cannot be tested."


class ScanOptions(Options):
    known: list[str] = Field([], title="Known already", description="Features whose effect is set aside.")
    images: int = Field(4000, ge=MIN_SCANNED, le=20_000, title="Images")
    filters: list[Filter] | None = Field(None, title="Filters")
    names: bool | None = Field(
        None, title="Suggest names of objects", description="By default, if that needs no download."
    )


class ScanResult(Result[ScanOptions]):
    """What looks like an artefact comes first, and then the strongest. Lists have an entry per candidate."""

    candidates: Frame
    """A row per `candidate`: the score that follows it most, its `strength`, `share` and `p_adjusted`, and its card."""
    values: Frame
    """`id`, and each candidate's value in the scanned images: near 1 with it, near 0 without."""
    by_label: Frame
    """The share of each `label`'s images that have each candidate."""
    cards: list[Card]
    weights: list[list[float]]
    """Of the pretrained network's description, followed by a constant."""
    found_on: int
    tested_on: int
    detectable: float = np.nan
    """The correlation with a score that a candidate needs, to pass the test 4 times in 5."""
    filter: str = ""

    @property
    def features(self) -> list[Feature]:
        return [card.feature for card in self.cards]

    def values_of(self, embeddings: Floats) -> Floats:
        weights = np.reshape(self.weights, (len(self.cards), embeddings.shape[1] + 1))
        return embeddings @ weights[:, :-1].T + weights[:, -1]


def asked_by(settings: Settings) -> dict[str, Any]:
    """The options that follow the study: what it knows already, and its filters."""
    filters = [condition.model_dump(exclude_none=True) for condition in settings.audit.filters]
    return {"known": [feature.name for feature in settings.features], "filters": filters or None}


def run(task: Task, options: ScanOptions) -> ScanResult:
    from featureuse.training.splits import by_group

    state, part = task.state, task.state.models[task.model.name]
    assert isinstance(part, Computed)
    scores = part.values[task.model.tested_columns[:MOST_SCORES]]
    filters = [condition for condition in options.filters or [] if condition.column in state.table]
    wanted = scores.notna().all(axis=1)
    for condition in filters:
        wanted &= scores.index.isin(state.table.index[condition.rows(state.table)])
    rows = drawn = np.sort(task.rows(options.images, wanted.to_numpy(), MIN_SCANNED))
    store = Embeddings(state.study.folder, state.hashed["image"])
    store.compute(task.files["image"], np.isin(np.arange(len(scores)), rows), task.progress, task.machine)
    rows, packed = store.of(rows)
    if len(rows) < MIN_SCANNED:
        raise InputError(
            f"Only {len(rows)} images can be read, and a scan needs {MIN_SCANNED}. Check the image folder."
        )
    embeddings, labels = packed.astype(np.float32), state.dataset.labels.codes[rows]
    task.progress("Looking for candidates", 0, 1)

    # The scores of one half of the lesions guide the search. Those of the other half are first seen in the test.
    searched = by_group(state.groups.to_numpy()[rows], labels, (0.5, 0.5), task.seed) == 0
    if searched.all() or not searched.any():
        raise InputError(f"{NO_HALF} All images are in one group, or are joined by identical files. Check the group.")
    held = _held_fixed(task, rows[searched], options.known)
    guide = np.zeros((len(rows), scores.shape[1]), np.float32)
    ranks = scores.iloc[rows[searched]].groupby(labels[searched])
    guide[searched] = ndtri((ranks.rank() - 0.5) / ranks.transform("count"))
    guide[searched] -= held @ np.linalg.lstsq(held, guide[searched])[0]
    found = candidates.propose(embeddings, store.views, guide, task.seed)
    found = found[candidates.choose(found.values(embeddings[searched]), found.sharpness, guide[searched], held)]

    values = pd.DataFrame(found.values(embeddings), rows).add_prefix("(candidate) ")
    warnings, detectable = _cautions(task, rows[~searched], list(scores))
    if lacking := len(drawn) - len(rows) + int((wanted & task.files["image"].isna()).sum()):
        warnings.append(
            f"{lacking:,} of {len(rows) + lacking:,} images are missing or cannot be read. What only they show cannot "
            "be found: check the image folder."
        )
    if len(task.model.tested_columns) > MOST_SCORES:
        warnings.append(f"Only the first {MOST_SCORES} scores were scanned. To scan others, test fewer of its scores.")
    table = _tested(task, values.loc[~searched, ~_known_already(task, values, options.known)], list(scores))
    kept = values.columns.get_indexer(table["feature"])
    found, values = found[kept], values.iloc[:, kept]
    shown = cards(task, embeddings, values, searched, candidates.distances(values.to_numpy(), found.sharpness))
    order = np.lexsort([-table["strength"].to_numpy(float), [not card.artefact for card in shown]])
    order = _without_variants(order, values.to_numpy() > 0.5, [card.local and card.artefact for card in shown])
    names = [f"candidate_{number + 1}" for number in range(len(order))]
    found, values, shown = found[order], values.iloc[:, order], [shown[index] for index in order]
    for number, card in enumerate(shown, 1):
        card.feature.name = f"Candidate {number}"
    name_cards(
        task, shown, rows, embeddings, store.views, words_files.is_ready() if options.names is None else options.names
    )
    table = table.iloc[order].assign(
        feature=names,
        prevalence=(values > 0.5).mean().to_numpy(),
        artefact=[card.artefact for card in shown],
        local=[card.local for card in shown],
        outside_lesion=[card.outside for card in shown],
        goes_with=_goes_with(task, values),
    )
    values.columns = pd.Index(names)
    by_label = (values > 0.5).groupby(state.dataset.label_text[rows].rename("label"))
    return ScanResult(
        candidates=table.rename(columns={"feature": "candidate", "explained": "share"}).reset_index(drop=True),
        values=pd.concat([task.files["id"][rows], values], axis=1),
        by_label=by_label.mean().assign(images=by_label.size()).reset_index(),
        cards=shown,
        weights=np.vstack([found.weights, found.offsets]).T.tolist(),
        found_on=int(searched.sum()),
        tested_on=int((~searched).sum()),
        detectable=detectable,
        filter="; ".join(f"{state.names.within(condition.column)} {condition.in_words()}" for condition in filters),
        warnings=warnings,
    )


def _cautions(task: Task, rows: Ints, scores: list[str]) -> tuple[list[str], float]:
    """The audit's, and the smallest link that the test half would show, both from a random stand-in for a candidate."""
    groups = pd.factorize(task.state.groups[rows])[0]
    stand_in = pd.DataFrame({"(candidate)": np.random.default_rng(task.seed).normal(size=len(rows))[groups]}, rows)
    question = _question(task, stand_in, scores, list(stand_in))
    alpha = task.state.settings.audit.alpha / (candidates.MOST * len(scores))
    found = answer(question, Rules.checked(None, "combined", alpha, "none", task.seed), silent)
    if (found.verdicts["verdict"] == NOT_TESTABLE).all():
        raise InputError(f"{NO_HALF} {found.verdicts['note'].iloc[0]}")
    return found.warnings, found.verdicts["detectable"].median()


def _known_already(task: Task, values: pd.DataFrame, known: list[str]) -> Bools:
    """Those that hardly occur without a known thing, as a green patch does not without a patch, or only lack it."""
    having, found = values.to_numpy() > 0.5, np.zeros(values.shape[1], bool)
    for feature in (task.state.settings.feature(name) for name in known if name in task.state.feature_names):
        if any(isinstance(edit, PlacedEdit) for edit in edits_of(feature, task.state.dataset.modality)):
            amounts = pd.Series(task.state.column(feature.name).values[values.index])
            if (present := (amounts > amounts.min()).to_numpy()).mean() < COMMON:
                found |= present @ having.astype(float) > VARIANT * having.sum(axis=0)
            found |= (having != present[:, None]).mean(axis=0) > 1 - (1 - VARIANT) / 2
    return found


def _without_variants(order: Ints, having: Bools, objects: list[bool]) -> Ints:
    """An object that hardly occurs without an earlier one is a variant of it, as a green patch is of a patch."""
    kept: list[int] = []
    for index in order:
        shared = [having[having[:, index], other].mean() for other in kept if objects[other] and having[:, index].any()]
        if not (objects[index] and max(shared, default=0) > VARIANT):
            kept.append(index)
    return np.array(kept, np.intp)


def _held_fixed(task: Task, rows: Ints, known: list[str]) -> Floats:
    """(n, K): the label, and simple functions of the known features."""
    labels = task.state.dataset.labels
    parts = [pd.get_dummies(labels.codes[rows]).to_numpy(float)]
    for column in [
        *labels.continuous,
        *(task.state.column(name) for name in known if name in task.state.feature_names),
    ]:
        present = ~np.isnan(column.values[rows])
        if len(np.unique(column.values[rows[present]])) > 1:
            functions = simple_functions(as_variable(column).take(rows[present]), [slice(0, present.sum())], 2, 8)
            parts.append(np.zeros((len(rows), len(functions))))
            parts[-1][present] = functions.T
    return np.hstack(parts)


def _question(task: Task, values: pd.DataFrame, predictions: list[str], features: list[str]) -> Question:
    state = task.state
    label = [state.dataset.joined.resolve(name) for name in state.settings.data.label]
    table, groups = state.table.loc[values.index].join(values), state.groups[values.index]
    codes = pd.factorize(groups)[0] if groups.duplicated().any() else None
    group = state.settings.data.group and state.dataset.joined.resolve(state.settings.data.group)
    return Question.checked(table, label, predictions, features, group, state.dataset.kinds, (), codes)


def _verdicts(task: Task, question: Question) -> pd.DataFrame:
    """Those that are used. Holm's correction holds the chance of any false one to the error rate."""
    rules = Rules.checked(None, "combined", task.state.settings.audit.alpha, "holm", task.seed)
    verdicts = answer(question, rules, silent).verdicts
    return verdicts[verdicts["verdict"] == USED]


def _tested(task: Task, values: pd.DataFrame, scores: list[str]) -> pd.DataFrame:
    """A row for each candidate that some score uses."""
    columns = ["feature", "prediction", "direction", "strength", "explained", "p_adjusted"]
    if values.empty:
        return pd.DataFrame(columns=columns)
    used = _verdicts(task, _question(task, values, scores, list(values)))
    return by_prominence(used[used["explained"] >= LEAST_SHARE]).drop_duplicates("feature")[columns]


def _goes_with(task: Task, values: pd.DataFrame) -> list[str]:
    state, data = task.state, task.state.settings.data
    taken = {*data.label, data.group, *state.settings.score_sources}
    frame = state.dataset.frame
    others = [
        name for name in frame if name not in taken and could_be_feature(frame[name], state.dataset.labels.findings)
    ]
    if values.empty or not (columns := list(dict.fromkeys([*state.feature_names, *others]))[:MOST_COLUMNS]):
        return [""] * values.shape[1]
    used = _verdicts(task, _question(task, values, list(values), columns))
    used = used[used["strength"] >= RELATED].sort_values("strength", ascending=False)

    def title(name: str) -> str:
        return state.names.feature(name) if name in state.feature_names else column_title(name, data.columns)

    return [
        ", ".join(
            f"{title(row.feature)} (strength {row.strength:.2f})"
            for row in used[used["prediction"] == name][:3].itertuples()
        )
        for name in values
    ]


def count(task: Task, _: ScanOptions, result: ScanResult) -> dict[str, Any]:
    """Each candidate's surest gap at a decision, in words."""
    rows = pd.Index(task.files["id"]).get_indexer(result.values["id"])
    having, costs = (result.values.drop(columns="id").set_axis(rows) > 0.5).astype(int), dict[str, str]()
    if len(having.columns) and (decisions := task.state.decisions[task.model.name].taken):
        question = _question(task, having, task.model.columns[:1], list(having))
        names = Names({name: Wording(name, ("without it", "with it")) for name in having})
        each = [
            harm.gaps(question, taken.rule.calls(rows), names).assign(condition=taken.condition) for taken in decisions
        ]
        gaps = pd.concat(each).sort_values("gap_low", ascending=False, kind="stable")
        for name in having:
            told = list(gaps[gaps["feature"] == name].to_dict("records"))
            clear = told[0]["gap_low"] > 0
            costs[name] = gap_in_words(told[0], told[0]["condition"], "The model") if clear else no_clear_gap(told)
    return {"candidates": result.candidates.assign(cost=[costs.get(name, "") for name in having])}


@draw.register
def _blocks(result: ScanResult, names: Names) -> Iterator[Block]:
    how = blocks.note(
        f"They were looked for in {result.found_on:,} images and tested in {result.tested_on:,} of other "
        f"{names.nouns.subject}s. Each "
        "goes with the score among images of one label. Whether it moves the score shows only in a stress test."
    )
    if result.filter:
        yield blocks.note(f"Only images with this were scanned: {result.filter}.")
    if not result.cards:
        yield blocks.finding(
            f"The scan found nothing new in the images that the scores of '{result.model}' follow. "
            f"{_could_have_found(result)}"
        )
        return
    artefacts = sum(card.artefact for card in result.cards)
    yield blocks.finding(
        f"The scores of '{result.model}' follow {counted(len(result.cards), 'thing')} in the images. "
        f"{counted(artefacts, 'looks', 'look') if artefacts else 'Nothing looks'} like an artefact."
    )
    yield how
    yield blocks.note(_could_have_found(result))
    for number, (row, card) in enumerate(zip(result.candidates.to_dict("records"), result.cards, strict=True), 1):
        yield blocks.heading(f"Candidate {number}: {_kind(card)}")
        if card.names is not None:
            guesses = f"A guess at its name: {', or '.join(card.names)}."
            yield blocks.note(guesses if card.names else "None of the usual names fits it.")
        yield blocks.finding(_story(row, card, names) + _overlap(result, number))
        yield blocks.pictures(
            [image.picture for image in card.with_it],
            [f"With it: {names.label(image.label)}" for image in card.with_it],
        )
        if card.local:
            yield blocks.pictures(card.heatmaps, ["Where it lies"] * len(card.heatmaps))
        yield blocks.pictures(
            [image.picture for image in card.without],
            [f"Without: {names.label(image.label)}" for image in card.without],
        )
        yield blocks.note(_how_common(result, row, names))
        yield Offer("Test it as a feature", card.feature)


def _could_have_found(result: ScanResult) -> str:
    text = "What the scan does not find, the model may still use."
    if np.isnan(result.detectable):
        return text
    return (
        f"{text} Its {result.tested_on:,} test images show a link from a strength of about {result.detectable:.2f}, "
        f"and only of something that at least {percent(candidates.RAREST)} of the images have."
    )


def _kind(card: Card) -> str:
    if card.artefact:
        return "something in the picture, which may be an artefact" if card.local else "how the picture was taken"
    return "something in the picture" if card.local else "the look of the whole picture"


def _story(row: dict[Any, Any], card: Card, names: Names) -> str:
    score = uncapitalised(names.label(Score.of(row["prediction"]).target))
    way = {"positive": "is higher", "negative": "is lower"}.get(row["direction"], "differs")
    parts = [
        f"With it, the score for {score} {way}, which explains {percent(row['share'])} of that score's variation.",
        row["cost"],
    ]
    if card.local and not np.isnan(card.outside):
        parts.append(f"{percent(card.outside)} of it lies outside the {names.nouns.region}.")
    if row["goes_with"]:
        parts.append(f"It goes with: {row['goes_with']}.")
    return " ".join(filter(None, parts))


def _overlap(result: ScanResult, number: int) -> str:
    """With an earlier candidate, whose share of the score it then partly repeats."""
    links = result.values[result.candidates["candidate"][:number]].corr().to_numpy()[-1, :-1]
    if not len(links) or abs(link := links[other := np.abs(links).argmax()]) < OVERLAP:
        return ""
    way = "with" if link > 0 else "without"
    return f" It is commoner in images {way} candidate {other + 1}, so part of this may be that candidate's doing."


def _how_common(result: ScanResult, row: dict[Any, Any], names: Names) -> str:
    labels = result.by_label[result.by_label["images"] >= FEWEST_IN_LABEL].nlargest(MOST_LABELS, "images")
    each = [f"{names.label(label)} {percent(share)}" for label, share in labels[["label", row["candidate"]]].to_numpy()]
    return f"{percent(row['prevalence'])} of the images have it. {', '.join(each)}"


KIND = Kind(
    name="scan",
    title="Scan",
    description=(
        "Looks through the images for things that the scores follow, and tests them on other ${subject}s. The first "
        "time, "
        "it downloads a pretrained network of 47 MB."
    ),
    options=ScanOptions,
    result=lambda _: ScanResult,
    run=run,
    subject=(),
    needs=None,
    of_scores=True,
    added=("filters", "names"),
    count=count,
)
