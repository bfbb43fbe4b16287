"""A stress test's scores, counted at a model's decisions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse.analyses.confirming.editor import Editor
from featureuse.analyses.confirming.trials import UNEDITED, Trial
from featureuse.analyses.task import Task
from featureuse.evaluation.stopping import EARLY_PART, LAST_PART, LOOKS, Looked, look
from featureuse.explain.edits import EDITS, PlacedEdit
from featureuse.storage.settings import Model
from featureuse.study.decision import Decided

MEASURES = ("sensitivity", "specificity")
# A side's images. About 240 show that an edit which flips 1 decision in 25 is within 5 points; a shortcut gets more.
MOST_IMAGES, MOST_PASTED = 240, 480
ByRow = dict[int, list[float]]  # every class's score. NaN where the edit could not be made


@dataclass(frozen=True, eq=False)
class Side:
    """The cases of one decision, or its other rows, in the order in which they are sampled."""

    taken: Decided
    measure: str
    rows: Ints  # no more than are ever sampled


@dataclass(frozen=True, eq=False)
class Tally:
    """Every sample is the start of one random order of the rows. So it is a fair one under any decision."""

    task: Task
    model: Model
    scores: Mapping[str, ByRow]  # by trial
    most: int | None
    checks: int

    @cached_property
    def _groups(self) -> Ints:
        return pd.factorize(self.task.state.groups)[0]

    @cached_property
    def _order(self) -> Ints:
        """Every lesion or patient once, before any comes again."""
        rows = np.random.default_rng(self.task.seed).permutation(len(self._groups))
        rows = rows[self.task.files["image"].notna().to_numpy()[rows]]
        turn = pd.DataFrame({"group": self._groups[rows], "label": self.task.state.dataset.labels.codes[rows]})
        return rows[turn.groupby(["group", "label"]).cumcount().to_numpy().argsort(kind="stable")]

    @cached_property
    def _counted(self) -> list[tuple[Decided, str, Bools]]:
        decisions = self.task.state.decisions[self.model.name].taken
        return [(taken, measure, taken.rule.calls().counted(measure)) for taken in decisions for measure in MEASURES]

    def sides(self, trial: Trial) -> Iterator[Side]:
        edit = EDITS[trial.how]
        fitting = Editor(self.task, edit, trial.edit).rows if isinstance(edit, PlacedEdit) else None
        most = self.most or (MOST_PASTED if isinstance(edit, PlacedEdit) else MOST_IMAGES)
        for taken, measure, counted in self._counted:
            rows = counted if fitting is None else counted & fitting
            yield Side(taken, measure, self._order[rows[self._order]][:most])

    def _score(self, key: str, side: Side, rows: Ints) -> Floats:
        values = np.array([self.scores[key][row] for row in rows], float).reshape(len(rows), len(self.model.columns))
        return side.taken.rule.score(pd.DataFrame(values, columns=self.model.columns))

    def paired(self, trial: Trial, side: Side) -> tuple[Ints, Floats, Floats, bool]:
        """The sampled rows with their scores before and after, and whether the sample is complete."""
        done, unedited = self.scores.get(trial.key, {}), self.scores.get(UNEDITED, {})
        count = next(
            (place for place, row in enumerate(side.rows) if row not in done or row not in unedited), len(side.rows)
        )
        if not len(rows := side.rows[:count]):
            return rows, np.empty(0), np.empty(0), not len(side.rows)
        before, after = self._score(UNEDITED, side, rows), self._score(trial.key, side, rows)
        both = ~np.isnan(before + after)
        return rows[both], before[both], after[both], count == len(side.rows)

    def looked(self, trial: Trial, side: Side) -> Looked:
        rows, before, after, complete = self.paired(trial, side)
        right = [(scores >= side.taken.rule.threshold) == (side.measure == "sensitivity") for scores in (before, after)]
        margin = self.task.state.settings.use.margin
        part, checks = LAST_PART if complete else EARLY_PART, self.checks * (len(LOOKS) + 1)
        return look(right[0], right[1], self._groups[rows], margin, part=part, checks=checks)

    def turned_wrong(self, trial: Trial) -> pd.DataFrame:
        """The `row`s that the edit makes it get wrong, the largest change of score first."""
        parts = []
        for side in self.sides(trial):
            rows, before, after, _ = self.paired(trial, side)
            is_case, threshold = side.measure == "sensitivity", side.taken.rule.threshold
            wrong = ((before >= threshold) == is_case) & ((after >= threshold) != is_case)
            found = {
                "row": rows,
                "before": before,
                "after": after,
                "decision": side.taken.condition,
                "measure": side.measure,
            }
            parts.append(pd.DataFrame(found)[wrong])
        turned = pd.concat(parts)
        return turned.iloc[np.argsort(-(turned["after"] - turned["before"]).abs().to_numpy())]
