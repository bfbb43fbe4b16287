"""One cell of a study's matrix, as every page shows it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from featureuse._base.arrays import Ints
from featureuse.analyses.confirming.edit_choice import edits_of
from featureuse.answer.wording import settling
from featureuse.data.names import uncapitalised
from featureuse.data.scores import Score
from featureuse.explain.edits import Edit, PlacedEdit
from featureuse.storage.settings import Feature, Model
from featureuse.study.results import Results
from featureuse.usage import details, sentences
from featureuse.usage.levels import named_levels


@dataclass(frozen=True, eq=False)
class Cell:
    results: Results
    prediction: str
    feature: str

    @property
    def key(self) -> tuple[str, str]:
        return self.prediction, self.feature

    @property
    def model(self) -> Model:
        return self.results.state.settings.model(Score.of(self.prediction).model)

    @property
    def target(self) -> str:
        return Score.of(self.prediction).target

    @property
    def title(self) -> str:
        return self.results.audit.names.feature(self.feature)

    @property
    def definition(self) -> Feature:
        return self.results.state.settings.feature(self.feature)

    def rows_of(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[(table["prediction"] == self.prediction) & (table["feature"] == self.feature)]

    @cached_property
    def verdict(self) -> Mapping[Any, Any]:
        return self.rows_of(self.results.audit.verdicts).iloc[0].to_dict()

    @property
    def edits(self) -> list[Edit | PlacedEdit]:
        return edits_of(self.definition, self.results.state.dataset.modality)

    @property
    def as_driver(self) -> str:
        row = self.rows_of(self.results.drivers((self.prediction,)).table).iloc[0]
        return sentences.as_driver(row, self.results.audit.names)

    @property
    def gate_note(self) -> str:
        judged = self.results.against_tolerance(self.rows_of(self.results.audit.verdicts)).iloc[0]
        return f"{judged['gate_note']} {settling(judged['rows_needed'])}".strip()

    @cached_property
    def samples(self) -> pd.DataFrame:
        """`id`, `label`, `value` and `score` of the tested rows that have an image, under their rows in the study."""
        question = self.results.question
        scores, column, chosen = details.cell(question, *self.key)
        files = self.results.state.dataset.files.loc[question.table.index]
        samples = files.assign(label=question.labels.text().to_numpy(), value=column.values, score=scores)
        return samples[chosen & files["image"].notna().to_numpy()]

    def ends(self, count: int, label: str | None = None) -> dict[str, Ints]:
        """Under a heading each, the rows at the feature's two ends. The end with the higher scores comes last."""
        column, title = self.results.question.features[self.feature], self.title
        wording = (names := self.results.audit.names).wording(self.feature)
        samples = self.samples if label is None else self.samples[self.samples["label"] == label]
        values = samples["value"].sample(frac=1, random_state=0)
        if column.kind == "category":
            named = named_levels(column, values.to_numpy(), wording) if len(values) else None
            ranks = samples.groupby("label")["score"].rank(pct=True)[values.index] - 0.5
            # The levels that differ most surely, and not a handful of rows that happens to lie far out.
            sure = (
                ranks.groupby(named.codes).agg(lambda level: level.sum() / len(level) ** 0.5)[named.meaningful]
                if named
                else ranks
            )
            chosen = [sure.idxmin(), sure.idxmax()] if len(sure) else []
            ends = {f"{title}: {named.names[code]}": values.index[named.codes == code] for code in chosen if named}
        elif column.kind == "angle":  # an angle has no ends, but it has opposites
            rows = np.cos(2 * np.pi * values / column.period).sort_values(kind="stable").index
            ends = {f"{title} near 0°": rows[::-1], f"{title} near {column.period / 2:g}°": rows}
        else:
            rows = values.sort_values(kind="stable").index
            low, high = wording.ends or (
                f"with the lowest {names.within(self.feature)}",
                f"with the highest {names.within(self.feature)}",
            )
            ends = {f"Images {low}": rows, f"Images {high}": rows[::-1]}
            ends = dict(reversed(ends.items())) if self.verdict["direction"] == "negative" else ends
        return {heading: rows[:count].to_numpy() for heading, rows in ends.items()}

    def captions(self, rows: Ints) -> list[str]:
        column, names = self.results.question.features[self.feature], self.results.audit.names
        return [
            f"True label: {uncapitalised(names.label(sample.label))}. {self.title}: "
            f"{column.spell(sample.value)}. Score for {uncapitalised(names.label(self.target))}: "
            f"{sample.score:.2f}"
            for sample in self.samples.loc[rows].itertuples()
        ]
