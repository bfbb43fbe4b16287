"""A study's audit: asking it, keeping it, and finding it again only while it is current."""

import json
import shutil
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from featureuse._base.errors import InputError
from featureuse._base.files import replacing, value_hash, write_bytes
from featureuse._base.progress import Progress, silent
from featureuse.data.export import csv_bytes
from featureuse.independence.methods import TESTS
from featureuse.study import duplicates
from featureuse.study.columns import Computed
from featureuse.study.snapshot import Snapshot, frame_key
from featureuse.usage import details, gate, random_check
from featureuse.usage.answer import Answer, answer, unconditional
from featureuse.usage.cautions import cautions
from featureuse.usage.levels import ordered_levels
from featureuse.usage.question import Question, Rules, group_codes
from featureuse.usage.sentences import finding

AUDIT_VERSION = 1  # raise it when verdicts change, so that cached ones are recomputed
QUICK_VALUES = 2e7  # rows x cells: about a second
KEPT_AUDITS = 20
CIRCULAR = "This feature is computed from that model itself, so the two are linked by construction."


@dataclass(frozen=True, eq=False)
class Results:
    """The verdicts under the study's settings, and the analyses that stand beside them."""

    state: Snapshot

    @cached_property
    def rules(self) -> Rules:
        audit = self.state.settings.audit
        return Rules.checked(audit.tests, audit.rule, audit.alpha, audit.correction, self.state.settings.seed)

    @cached_property
    def question(self) -> Question:
        return self._question(self._filtered(self.state.table))

    def _filtered(self, table: pd.DataFrame) -> pd.DataFrame:
        for condition in self.state.settings.audit.filters:
            table = table[condition.rows(table)]
            if table.empty:
                raise InputError(f"No row is left after the filter {condition}. Widen or remove it.")
        return table

    def of_scores(self, scores: pd.DataFrame, progress: Progress = silent) -> pd.DataFrame:
        """The verdicts, under the study's settings, on other scores for some of its rows."""
        names = {f"(other):{name}": name for name in scores}
        table = self._filtered(self.state.table.loc[scores.index].join(scores.set_axis(list(names), axis=1)))
        verdicts = answer(self._question(table, list(names)), self.rules, progress).verdicts.drop(columns="model")
        titles = {one.name: self.state.title_of(one) for one in self.state.settings.features}
        return verdicts.assign(prediction=verdicts["prediction"].map(names), title=verdicts["feature"].map(titles))

    def _question(self, table: pd.DataFrame, predictions: list[str] | None = None) -> Question:
        settings, resolve = self.state.settings, self.state.dataset.joined.resolve
        kinds = self.state.dataset.kinds | {
            feature.name: kind
            for feature in settings.features
            if feature.name in self.state.feature_names and (kind := self.state.kind_of(feature))
        }
        label, group = [resolve(name) for name in settings.data.label], settings.data.group
        features, adjusted = self.state.feature_names, settings.audit.adjust_for
        question = Question.checked(
            table, label, predictions or self.state.predictions, features, group and resolve(group), kinds, adjusted
        )
        groups = self.state.groups[table.index]
        if len(self.state.duplicate_images) and groups.duplicated().any():
            return replace(question, groups=group_codes(groups))
        return question

    @cached_property
    def _variant(self) -> dict[str, object]:
        """The choices that can change a verdict on a given model and feature."""
        settings = self.state.settings
        audit = settings.audit.model_dump(mode="json", exclude={"unconditional", "random_check", "tolerance"})
        edits = {
            name: one.model_dump(exclude={"title"}, exclude_defaults=True)
            for name, one in settings.data.columns.items()
        }
        data = {
            "label": settings.data.label,
            "group": settings.data.group,
            "columns": {name: one for name, one in edits.items() if one},
        }
        return {**data, "seed": settings.seed, **audit}

    @cached_property
    def _folder(self) -> Path:
        table, question = self.state.table, self.question
        kinds = [(name, column.kind, column.period) for name, column in question.features.items()]
        identical = self.state.duplicate_images["same_as_row"].to_dict()
        key = value_hash(AUDIT_VERSION, frame_key(table), list(question.predictions), kinds, identical, self._variant)
        return self.state.study.folder / "cache" / "audits" / key

    @property
    def _wanted(self) -> list[str]:
        audit = self.state.settings.audit
        extras = {"unfiltered": audit.filters, "unconditional": audit.unconditional, "random-check": audit.random_check}
        return ["tests", "verdicts", *(name for name, wanted in extras.items() if wanted)]

    @property
    def missing(self) -> list[str]:
        return [name for name in self._wanted if self.table(name) is None]

    @property
    def quick(self) -> bool:
        """Whether what is missing takes about a second, and needs no worker."""
        size = len(self.state.table) * len(self.question.predictions) * len(self.question.features)
        closed_form = all(TESTS[name].closed_form for name in self.rules.tests)
        return (
            closed_form and size < QUICK_VALUES and len(self.question.table) > 40 and "random-check" not in self.missing
        )

    def table(self, name: str) -> pd.DataFrame | None:
        """One of the tables, if it is wanted and has been computed."""
        try:
            return _read(self._folder / f"{name}.parquet") if name in self._wanted else None
        except (OSError, ValueError):
            return None

    def compute(self, progress: Progress) -> None:
        missing = self.missing
        if "verdicts" in missing or "tests" in missing:
            result = answer(self.question, self.rules, progress)
            self._count_variant()
            self._save("tests", result.tests)
            self._save("verdicts", result.verdicts)
        if "unfiltered" in missing:
            self._save("unfiltered", answer(self._question(self.state.table), self.rules, progress).verdicts)
        if "unconditional" in missing:
            self._save("unconditional", unconditional(self.question, self.rules, progress).verdicts)
        if "random-check" in missing:
            self._save("random-check", random_check.run(self.question, self.rules, random_check.DRAWS, progress))
        for old in sorted(self._folder.parent.iterdir(), key=lambda folder: folder.stat().st_mtime)[:-KEPT_AUDITS]:
            if old != self._folder:
                shutil.rmtree(old, ignore_errors=True)

    def _save(self, name: str, frame: pd.DataFrame) -> None:
        with replacing(self._folder / f"{name}.parquet") as temporary:
            frame.to_parquet(temporary)

    def _count_variant(self) -> None:
        # A file per variant: two tabs can then never overwrite each other's.
        file = self.state.study.folder / "results" / "variants" / f"{value_hash(self._variant)}.json"
        write_bytes(file, json.dumps(self._variant, indent=1).encode())

    @property
    def variants_tried(self) -> int:
        return len(list((self.state.study.folder / "results" / "variants").glob("*.json")))

    @cached_property
    def audit(self) -> Answer:
        """The verdicts, with each feature's title and role, the model's training rows and the finding in words."""
        verdicts, tests, settings = self.table("verdicts"), self.table("tests"), self.state.settings
        assert verdicts is not None and tests is not None
        features = {feature.name: feature for feature in settings.features}
        parts = {name: part for name, part in self.state.features.items() if isinstance(part, Computed)}
        titles = {
            name: self.state.title_of(features[name]) + " (estimated)" * one.origin.estimated
            for name, one in parts.items()
        }
        owners = {column: model for model in settings.models for column in model.columns}
        models = {model.name: model for name, model in owners.items() if name in self.question.predictions}
        training = {name: self.state.training_note(model) for name, model in models.items()}
        adjusted = [titles.get(name, name) for name in settings.audit.adjust_for]
        families = [{one.name for one in self.state.sources_of(model)} for model in settings.models]
        related = {name: set().union(*(family for family in families if name in family)) for name in models}
        levels = {name: ordered_levels(column) for name, column in self.question.features.items()}
        sentences, notes = [], []
        for cell in verdicts.to_dict("records"):
            name, owner = cell["feature"], owners[cell["prediction"]]
            indirect = features[name].scorer is None and owner.network is not None
            circular = [CIRCULAR] * bool(related[owner.name] & parts[name].origin.models)
            sentence = finding(cell, title=titles[name], levels=levels[name], adjusted=adjusted, indirect=indirect)
            sentences.append(" ".join([sentence, *circular]))
            concept = self.state.feature_columns.concepts.get(name)
            poor = [concept.summary()] if concept and concept.poor else []
            notes.append(" ".join([*circular, *poor, cell["note"]]).strip())
        model = verdicts["prediction"].map({column: model.name for column, model in owners.items()})
        verdicts = verdicts.assign(
            model=model,
            title=verdicts["feature"].map(titles),
            role=verdicts["feature"].map({name: one.role or "" for name, one in features.items()}),
            origin=verdicts["feature"].map({name: str(part.origin) for name, part in parts.items()}),
            finding=sentences,
            note=notes,
            trained_on=model.map(training),
            filter="; ".join(map(str, settings.audit.filters)),
        )
        warnings = [one.message for one in cautions(self.question)]
        if len(self.state.duplicate_images):
            warnings.append(duplicates.summary(self.state.duplicate_images))
        owed = {name: self._owed(name) for name in models}
        names = replace(self.state.names, features=titles)
        return Answer(verdicts, tests, warnings, self.question, self.rules, names, owed, settings.audit.tolerance)

    @property
    def warnings(self) -> list[str]:
        about_models = [
            f"Model '{name}': {message}"
            for name, performance in self.state.performance.items()
            if not isinstance(performance, str)
            for message in performance.warnings
        ]
        return [*self.audit.warnings, *about_models]

    def against_tolerance(self, verdicts: pd.DataFrame) -> pd.DataFrame:
        """Some of the verdicts, with the gate's judgement."""
        return verdicts.join(gate.judge(self.audit, verdicts))

    def _owed(self, model: str) -> pd.Series:
        """The rows of each label that the model should have scored, also those that no model did."""
        state, frame = self.state, self.state.dataset.frame
        filters = [one.rows(frame) for one in state.settings.audit.filters if one.column in frame]
        wanted = frame.index.isin(self.question.table.index) | np.logical_and.reduce([~state.rows, *filters])
        return state.dataset.label_text[wanted & state.held_out(state.model(model))].value_counts()

    @cached_property
    def related_features(self) -> pd.DataFrame:
        return details.related_features(self.question)

    def samples(self) -> pd.DataFrame:
        """Every value that was audited, a row per sample."""
        table = self.question.table
        if len(self.state.duplicate_images):
            table = table.assign(**{"(group)": self.state.groups})
        if self.state.settings.data.tables[0].id is None:
            return table.assign(**{"(row)": np.asarray(table.index) + 1})
        return table

    def tables(self) -> dict[str, pd.DataFrame | None]:
        tables = {name: self.table(name) for name in ("tests", "unfiltered", "unconditional", "random-check")}
        tables |= {"verdicts": self.audit.verdicts, "samples": self.samples(), "problems": self.state.problems}
        tables["identical-images"] = (
            self.state.duplicate_images.drop(columns="same_as_row") if len(self.state.duplicate_images) else None
        )
        return tables

    def export(self) -> Path:
        """Write the tables as CSV into the study's `results` folder."""
        folder = self.state.study.folder / "results"
        for name, frame in self.tables().items():
            if frame is None:
                (folder / f"{name}.csv").unlink(missing_ok=True)
            else:
                write_bytes(folder / f"{name}.csv", csv_bytes(frame))
        return folder


@lru_cache(maxsize=16)
def _read(file: Path) -> pd.DataFrame:
    return pd.read_parquet(file)


@lru_cache(maxsize=4)
def results_of(state: Snapshot) -> Results:
    return Results(state)


def current_results(state: Snapshot) -> Results:
    """With its verdicts, which are computed now if that takes only a moment."""
    if not state.testable:
        raise InputError(
            " ".join([*state.errors.values(), "There is nothing to test until the study has a model and a feature."])
        )
    results = results_of(state)
    if not state.pending and results.missing and results.quick:
        results.compute(silent)
    if state.pending or "verdicts" in results.missing:
        raise InputError("The results are not up to date. Run the study first.")
    return results
