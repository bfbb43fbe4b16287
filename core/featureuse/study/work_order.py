"""The order in which rows are computed, so that a long run soon has something to show."""

import numpy as np
import pandas as pd

from featureuse._base.arrays import Ints
from featureuse.study.snapshot import Snapshot

# Rows after which a provisional answer is given. The first is what benchmarks/waits.py needs to name its shortcut.
LOOKS = (100, 400, 1600, 6400, 25_600)
WORTH_IT = 1500  # rows. Fewer are all done before a first answer could be read
AT_A_TIME = 8  # groups of one label, so that with many labels no row is alone in its own


def work_order(state: Snapshot) -> Ints:
    """All rows. In a large study, groups come one after another, drawn at random and evenly from the labels."""
    if state.rows.sum() < WORTH_IT:
        return np.arange(len(state.rows))
    group = pd.factorize(state.groups)[0]
    label = pd.Series(state.dataset.labels.codes).groupby(group).max()
    drawn = label.sample(frac=1, random_state=state.settings.seed)
    turn = (drawn.groupby(drawn).cumcount() // AT_A_TIME).sort_index()
    return np.lexsort((group, label.to_numpy()[group], turn.to_numpy()[group], ~state.rows))


def looks(state: Snapshot) -> list[Ints]:
    """The rows of each provisional answer."""
    order, rows = work_order(state), state.rows.sum()
    return [order[:size] for size in LOOKS if size < rows >= WORTH_IT]


def looks_passed(done: int) -> int:
    return int(np.searchsorted(LOOKS, done, "right"))
