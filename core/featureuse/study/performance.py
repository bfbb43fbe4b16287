"""How well a study's models do, and what speaks against how their scores are read."""

from dataclasses import replace
from itertools import takewhile

import numpy as np
import pandas as pd

from featureuse._base.arrays import Ints
from featureuse.data.names import Names
from featureuse.data.proposals import says_more
from featureuse.evaluation import doubts
from featureuse.evaluation.meaning import ModelScores
from featureuse.evaluation.performance import performance_of, with_decisions
from featureuse.storage import hashes
from featureuse.storage.settings import Model
from featureuse.study.columns import Computed, model_files
from featureuse.study.snapshot import Snapshot


def performance_table(state: Snapshot, rows: Ints | None = None) -> pd.DataFrame:
    """A row per model and class. Only `rows` count, if they are given, and the thresholds stay."""
    parts = []
    for name, scores in state.scores.items():
        found, rules = state.performance[name], state.decisions[name].rules
        if rows is not None and len(rows) < state.rows.sum():
            scores = scores.on(scores.values.index.isin(rows))
            rules = [replace(rule, model=scores) for rule in rules]
            found = performance_of(scores, next(iter(rules), None))
        if not isinstance(found, str):
            table = found.table if scores.labels.continuous else with_decisions(found.table, rules)
            parts.append(pd.concat([pd.Series(name, table.index, name="Model"), table], axis=1))
    return pd.concat(parts or [pd.DataFrame()], ignore_index=True)


def model_doubts(state: Snapshot, name: str) -> list[str]:
    scores, performance = state.scores[name], state.performance[name]
    return [
        *state.decisions[name].obstacles,
        *([] if isinstance(performance, str) else performance.warnings),
        *doubts.about_values(scores),
        *doubts.about_partners(scores),
        *model_notes(state, name),
    ]


def model_notes(state: Snapshot, name: str) -> list[str]:
    """How its scores were come by, and whether an earlier model is the same one."""
    part, models = state.models[name], [model for model in state.settings.models if model.name in state.scores]
    notes = list(part.notes) if isinstance(part, Computed) else []
    if name not in state.scores:
        return notes
    own = state.scores[name].values.to_numpy()
    weights = _weights(state, state.settings.model(name))
    for other in takewhile(lambda model: model.name != name, models):
        if np.array_equal(own, state.scores[other.name].values.to_numpy(), equal_nan=True):
            return [*notes, f"It gives the very same scores as '{other.name}'. Check that the two files differ."]
        if weights and weights == _weights(state, other):
            return [*notes, f"It has the same weights as '{other.name}', and only its settings differ."]
    return notes


def _weights(state: Snapshot, model: Model) -> list[str]:
    return (
        hashes.known(state.study.folder, model_files(state.study, model.network)["stamp"]).to_list()
        if model.network
        else []
    )


def reading_of(model: Model, scores: ModelScores, names: Names) -> str:
    sources = model.scores.columns if model.scores else {}
    near = [
        f"Its score for '{name}' is the column '{column}'."
        for name, column in sources.items()
        if says_more(column, name)
    ]
    rounded = (
        ["It is run with rounded scores (bfloat16)."] if model.network and model.network.precision == "bfloat16" else []
    )
    return " ".join([doubts.statement(scores, names), *near[: doubts.MOST_NAMED], *rounded])
