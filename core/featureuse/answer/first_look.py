"""What the first rows show while the rest is computed. It names reliance only, and judges nothing."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from featureuse._base.arrays import Ints
from featureuse._base.errors import listing
from featureuse.answer import wording
from featureuse.data.names import uncapitalised
from featureuse.data.scores import Score
from featureuse.figures import blocks
from featureuse.figures.blocks import Block
from featureuse.study.columns import Computed
from featureuse.study.results import Results
from featureuse.study.work_order import looks
from featureuse.usage.drivers import find_drivers
from featureuse.usage.estimated import without_doubtful
from featureuse.usage.ranking import strongest_scores

# The square of a very strong link. Rare labels weigh more in the sample, and smaller shares often vanish in the end.
STANDS_OUT = 0.25
NEARLY = 0.1  # of the sample may be lacking: an unreadable image leaves it, and another takes its place


@lru_cache(maxsize=2)
def first_look(results: Results) -> list[Block]:
    """Of the largest sample on which the most models and features are known. Nothing until there is one of each."""
    state = results.state

    def known(rows: Ints) -> tuple[list[str], list[str]]:
        models, features = (
            [name for name, part in own.items() if isinstance(part, Computed) and part.pending[rows].mean() < NEARLY]
            for own in (state.models, state.features)
        )
        return models, features

    rows = max(looks(state)[::-1], key=lambda rows: math.prod(map(len, known(rows))), default=None)
    if rows is None or not (all(known(rows)) and results.rules.closed_form):
        return []
    return list(_told(results, np.sort(rows), *known(rows)))


def _told(results: Results, rows: Ints, models: list[str], features: list[str]) -> Iterator[Block]:
    state, names = results.state, results.state.names
    yield blocks.heading("A first look (provisional)")
    for model in models:
        scores = state.table.loc[rows, state.settings.model(model).tested_columns]
        found = results.answer_on(scores.rename(columns=lambda column: Score.of(column).target))
        found = replace(found, verdicts=without_doubtful(found.verdicts, found.question, results.checks))
        (strongest,) = strongest_scores(found.verdicts, 1)
        strong = find_drivers(found, [strongest], results.not_features).table.query(f"share_low >= {STANDS_OUT}")
        score = uncapitalised(names.label(Score.of(strongest).target))
        told = wording.reliance(strong, found.verdicts, score, names) if len(strong) else "No feature stands out yet."
        yield blocks.finding(f"“{model}”: {told}")
    waiting = [names.feature(name) for name in state.feature_names if name not in features]
    yield blocks.note(
        f"From {len(rows):,} of {state.rows.sum():,} {names.samples}, drawn evenly from the labels. A feature is named "
        f"only where it surely accounts for {STANDS_OUT:.0%} of a score, so this clears no model. No criterion is "
        "judged until all are done." + (f" Not yet measured: {listing(waiting)}." if waiting else "")
    )
