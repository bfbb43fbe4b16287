"""Editing and scoring until each edit is settled. An image is edited once, for all models."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from featureuse._base.arrays import Pixels
from featureuse._base.files import value_hash
from featureuse.analyses.confirming.tally import ByRow, Tally
from featureuse.analyses.confirming.trials import UNEDITED, Planned, Trial
from featureuse.analyses.task import Task
from featureuse.data.images import Unreachable, Unreadable
from featureuse.evaluation.criteria import UNDECIDED
from featureuse.evaluation.stopping import BEYOND, LOOKS, looks
from featureuse.features.sample import Missing
from featureuse.storage.cache import Store
from featureuse.storage.settings import Model
from featureuse.study.columns import network_key
from featureuse.study.snapshot import frame_key

EDITS_VERSION = 1  # raise it when an edit's pixels change
HELD = 224  # edited images in memory at once
Wanted = dict[tuple[str, int], list[Model]]  # by trial and row


@dataclass(eq=False)
class Runner:
    task: Task
    models: Sequence[Model]
    most: int | None
    checks: int
    on_batch: Callable[[], None] = lambda: None
    scores: dict[str, dict[str, ByRow]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(dict)))

    def __post_init__(self) -> None:
        self.tallies = [
            Tally(self.task, model, self.scores[model.name], self.most, self.checks) for model in self.models
        ]

    def settle(self, planned: Planned, trials: Sequence[Trial]) -> None:
        """The weaker strengths only draw the curve, and get the first look alone."""
        for step in range(len(LOOKS) + 1):
            wanted: Wanted = defaultdict(list)
            for tally in self.tallies:
                for trial in (trial for trial in trials if trial.judged or not step):
                    for row in dict.fromkeys(self._next_rows(tally, trial, step)):
                        for key in (UNEDITED, trial.key):
                            if row not in tally.scores[key] and tally.model not in wanted[key, row]:
                                wanted[key, row].append(tally.model)
            self._score(planned, trials, {pair: models for pair, models in wanted.items() if models})

    def _next_rows(self, tally: Tally, trial: Trial, step: int) -> Iterator[int]:
        """Once a decision breaks on one side, the other side adds nothing."""
        sides = [(side, tally.looked(trial, side).evidence if step else UNDECIDED) for side in tally.sides(trial)]
        broken = [side.taken for side, evidence in sides if evidence == BEYOND]
        for side, evidence in sides:
            if evidence == UNDECIDED and side.taken not in broken and step < len(sizes := looks(len(side.rows))):
                yield from side.rows[: sizes[step]].tolist()

    def _store(self, model: Model) -> Store:
        state, seed = self.task.state, self.task.seed
        parts = [part for part in state.settings.sources_of(model) if part.network]
        networks = [(network_key(state.study, part, seed), part.network and part.network.activation) for part in parts]
        recipe = networks, model.ensemble and model.ensemble.model_dump(), state.data_key, seed, self.task.small_side
        return Store(state.study.folder, value_hash("edited", EDITS_VERSION, *recipe))

    def _score(self, planned: Planned, trials: Sequence[Trial], wanted: Wanted) -> None:
        state, strengths, source = self.task.state, {trial.key: trial.strength for trial in trials}, ""
        if planned.editor.rows is not None:  # what is pasted depends on the feature
            source = value_hash(
                frame_key(state.feature(planned.name).values), state.settings.feature(planned.name).options
            )
        keys = {(key, row): f"{key}|{row}|{source if key in strengths else ''}" for key, row in wanted}
        for model in self.models:
            own = [pair for pair, models in wanted.items() if model in models]
            cached, found = self._store(model).look_up(pd.Series([keys[pair] for pair in own], dtype="str"))
            for place, content in cached[found].get("bytes", pd.Series()).items():
                self.scores[model.name][own[place][0]][own[place][1]] = np.frombuffer(content).tolist()
                wanted[own[place]].remove(model)
        lacking = [pair for pair, models in wanted.items() if models]
        for start in range(0, len(lacking), HELD):
            self.on_batch()
            images = {
                (key, row): self.made(planned, row, strengths.get(key)) for key, row in lacking[start : start + HELD]
            }
            for model in self.models:
                own = [pair for pair in images if model in wanted[pair]]
                values = np.full((len(own), len(model.classes)), np.nan)
                if made := {place: image for place, pair in enumerate(own) if (image := images[pair]) is not None}:
                    values[list(made)] = self.task.scores(model, list(made.values()))
                with self._store(model).adding() as writer:
                    for (key, row), scores in zip(own, values, strict=True):
                        writer.add(keys[key, row], bytes=scores.tobytes())
                        self.scores[model.name][key][row] = scores.tolist()

    def made(self, planned: Planned, row: int, strength: float | None) -> Pixels | None:
        """Without a strength, unedited. None where the edit finds nothing to work on."""
        try:
            return self.task.small_sample(row).image if strength is None else planned.made(row, strength)
        except Unreachable:
            raise
        except (Missing, Unreadable):
            return None
