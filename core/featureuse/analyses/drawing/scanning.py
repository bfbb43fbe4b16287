"""A scan's cards, and near-copies."""

from typing import Any

import numpy as np

from featureuse._base.errors import counted
from featureuse.analyses.cards import Card
from featureuse.analyses.drawing.discovery import gallery
from featureuse.analyses.near_copies import NearCopiesResult
from featureuse.analyses.result import draw
from featureuse.analyses.scan import ScanResult
from featureuse.data.scores import Score
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Offer
from featureuse.usage.names import Names, uncapitalised
from featureuse.usage.sentences import percent

FEWEST_IN_LABEL, MOST_LABELS = 20, 8
OVERLAP = 0.3  # the correlation from which an earlier candidate is named


@draw.register
def _scan(result: ScanResult, names: Names) -> list[Block]:
    how = blocks.note(
        f"They were looked for in {result.found_on:,} images and tested in {result.tested_on:,} of other lesions. Each "
        "goes with the score among images of one label. Whether it moves the score shows only under Confirm."
    )
    if not result.cards:
        return [blocks.finding(f"The scan found nothing new in the images that the scores of '{result.model}' follow.")]
    artefacts = sum(card.artefact for card in result.cards)
    shown: list[Block] = [
        blocks.finding(
            f"The scores of '{result.model}' follow {counted(len(result.cards), 'thing')} in the images. "
            f"{counted(artefacts, 'looks', 'look') if artefacts else 'None looks'} like an artefact."
        ),
        how,
    ]
    for number, (row, card) in enumerate(zip(result.candidates.to_dict("records"), result.cards, strict=True), 1):
        shown += [
            blocks.heading(f"Candidate {number}: {_kind(card)}"),
            blocks.finding(_story(row, card, names) + _overlap(result, number)),
            blocks.pictures(
                [one.picture for one in card.with_it], [f"With it: {names.label(one.label)}" for one in card.with_it]
            ),
            *([blocks.pictures(card.heatmaps, ["Where it lies"] * len(card.heatmaps))] if card.local else []),
            blocks.pictures(
                [one.picture for one in card.without], [f"Without: {names.label(one.label)}" for one in card.without]
            ),
            blocks.note(_how_common(result, row, names)),
            Offer("Test it as a feature", card.feature),
        ]
    return shown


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
        parts.append(f"{percent(card.outside)} of it lies outside the lesion.")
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


@draw.register
def _near_copies(result: NearCopiesResult, names: Names) -> list[Block]:
    if result.pairs.empty:
        return [blocks.finding("No two images are near-copies.")]
    text = f"{counted(len(result.pairs), 'pair')} of images probably show the same thing."
    if result.has_groups:
        text += f" {result.pairs['same_group'].sum():,} of them share a lesion or patient id already."
    leaks = [
        blocks.warning(f"'{name}' is tested on {counted(count, 'near-copy', 'near-copies')} of its training images.")
        for name, count in result.trained_on_a_copy.items()
        if count
    ]
    return [
        *leaks,
        blocks.finding(text),
        *(gallery(side, names) for side in zip(*result.examples, strict=True)),
        blocks.note("From the most alike to the least. Two views of one lesion that differ much are not found."),
        *([] if result.has_groups else [Offer("Treat each set as one lesion", result.groups)]),
    ]
