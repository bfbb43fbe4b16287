"""The rows that are computed first, so that a long run soon has something to show."""

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools
from featureuse.study.snapshot import Snapshot

FIRST_ROWS = 200  # they show a strength of 0.3, and take two ResNet-18s seven seconds on two cores
WORTH_IT = 1500  # rows. Fewer are all done before a first answer could be read
FIRST_LOOK = " for a first look"  # ends the name of each step on the sample
AT_A_TIME = 8  # groups of one label, so that with many labels no row is alone in its own


def first_sample(state: Snapshot) -> Bools:
    """Whole groups, drawn at random and evenly from the labels."""
    if state.rows.sum() < WORTH_IT:
        return np.zeros(len(state.rows), bool)
    group = pd.factorize(state.groups)[0]
    label = pd.Series(state.dataset.labels.codes).groupby(group).max()
    drawn = label.sample(frac=1, random_state=state.settings.seed)
    turn = (drawn.groupby(drawn).cumcount() // AT_A_TIME).sort_index()
    rows = np.lexsort((group, label.to_numpy()[group], turn.to_numpy()[group]))
    rows = rows[state.rows[rows]]
    return np.isin(np.arange(len(group)), rows[:FIRST_ROWS])
