"""How well a study's models do, and what speaks against how their scores are read."""

from dataclasses import replace

import pandas as pd

from featureuse._base.arrays import Ints
from featureuse.data.names import Names
from featureuse.data.proposals import says_more
from featureuse.evaluation import doubts
from featureuse.evaluation.meaning import ModelScores
from featureuse.evaluation.performance import assess, with_decisions
from featureuse.storage.settings import Model
from featureuse.study.snapshot import Snapshot


def performance_table(state: Snapshot, rows: Ints | None = None) -> pd.DataFrame:
    """A row per model and class. Only `rows` count, if they are given, and the thresholds stay."""
    parts = []
    for name, scores in state.scores.items():
        found, rules = state.performance[name], state.decisions[name].rules
        if rows is not None and len(rows) < state.rows.sum():
            scores = scores.on(scores.values.index.isin(rows))
            rules = [replace(rule, model=scores) for rule in rules]
            found = assess(scores, next(iter(rules), None))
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
    ]


def reading_of(model: Model, scores: ModelScores, names: Names) -> str:
    sources = model.scores.columns if model.scores else {}
    near = [
        f"Its score for '{name}' is the column '{column}'."
        for name, column in sources.items()
        if says_more(column, name)
    ]
    return " ".join([doubts.statement(scores, names), *near[: doubts.MOST_NAMED]])
