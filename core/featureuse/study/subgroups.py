"""The columns by which a study's models are judged."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from featureuse._base.errors import InputError, unknown
from featureuse.data.kinds import Column, read_column
from featureuse.study.snapshot import Snapshot
from featureuse.usage.levels import natural_levels
from featureuse.usage.subgroups import require_few_levels

MOST_PROPOSED_LEVELS = 30


def column_of(state: Snapshot, name: str) -> Column:
    """In every row: a feature, or any other column of the data."""
    if name in state.features:
        return state.column(name)
    return read_column(state.dataset.frame[name], state.dataset.kinds.get(name))


def offered(state: Snapshot) -> list[str]:
    data = state.settings.data
    taken = {*data.label, data.group, data.tables[0].id, data.image_column, *state.settings.score_sources}
    return [name for name in dict.fromkeys([*state.feature_names, *state.dataset.frame]) if name not in taken]


def proposed(state: Snapshot) -> list[str]:
    """Who the patients are and where they were seen, ticked or not; and unwanted features that are there or not."""
    unwanted = {feature.name for feature in state.settings.features if feature.proposed_role == "unwanted"}
    found: list[str] = []
    for name in offered(state):
        wording = state.names.wording(name)
        again = wording.ends and wording.ends in [state.names.wording(other).ends for other in found]
        if (wording.subgroup or name in unwanted) and not again:  # two measures of one thing make one subgroup
            with suppress(InputError):  # its cells cannot be read
                column = column_of(state, name)
                values = column.values[state.rows & ~np.isnan(column.values)]
                levels = natural_levels(column, values) if len(values) else (None, [])
                if 1 < len(levels[1]) <= MOST_PROPOSED_LEVELS if levels else wording.subgroup or wording.bands:
                    found.append(name)
    return found


def in_force(state: Snapshot) -> list[str]:
    by = state.settings.use.by
    return proposed(state) if by is None else [name for name in by if name in state.table]


def require_subgroups(state: Snapshot, names: Sequence[str]) -> None:
    known = [*state.features, *state.dataset.frame]
    for name in names:
        if name not in known:
            raise unknown("column or feature", name, known)
        require_few_levels(column_of(state, name))
