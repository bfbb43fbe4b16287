"""A study's audit: asking it, keeping it, and finding it again only while it is current."""

import json
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from featureuse._base.arrays import Ints
from featureuse._base.errors import InputError
from featureuse._base.files import value_hash, write_bytes
from featureuse._base.progress import Progress, silent
from featureuse.data.filters import Filter
from featureuse.data.names import ESTIMATED
from featureuse.data.scores import Score
from featureuse.evaluation.estimates import Check
from featureuse.storage.cache import read_part, write_part
from featureuse.storage.settings import Settings
from featureuse.study import duplicates
from featureuse.study.columns import Computed
from featureuse.study.decision import Decided
from featureuse.study.features import kind_of
from featureuse.study.snapshot import Snapshot, frame_key
from featureuse.study.training_rows import training_note, training_rows
from featureuse.usage import details, gate, harm, random_check
from featureuse.usage.answer import Answer, Owed, answer, unconditional, warnings_of
from featureuse.usage.drivers import Drivers, find_drivers
from featureuse.usage.estimated import without_doubtful
from featureuse.usage.question import Question, Rules, group_codes
from featureuse.usage.ranking import strongest_scores
from featureuse.usage.sentences import finding
from featureuse.usage.shapes import shapes

AUDIT_VERSION = 3  # raise it when verdicts change, so that cached ones are recomputed
OTHER = "(other)"
QUICK_VALUES = 2e7  # rows x cells: about a second
KEPT_AUDITS = 20
FEW_LACKING = 0.01  # the share of rows without an image that needs no warning
CIRCULAR = "This feature is computed from that model itself, so the two are linked by construction."


@dataclass(frozen=True, eq=False)
class Results:
    """The verdicts under the study's settings, and the analyses that stand beside them."""

    state: Snapshot

    @cached_property
    def rules(self) -> Rules:
        audit = self.state.settings.audit
        return Rules.checked(audit.tests, audit.rule, audit.alpha, audit.correction, self.state.settings.seed)

    @property
    def filters(self) -> list[Filter]:
        """Those that are in force."""
        return [condition for condition in self.state.settings.audit.filters if condition.column in self.state.table]

    @property
    def adjusted_for(self) -> list[str]:
        return [name for name in self.state.settings.audit.adjust_for if name in self.state.table]

    @cached_property
    def question(self) -> Question:
        return self._question(self._filtered(self.state.table))

    def _filtered(self, table: pd.DataFrame) -> pd.DataFrame:
        for condition in self.filters:
            table = table[condition.rows(table)]
            if table.empty:
                raise InputError(f"No row is left after the filter {condition}. Widen or remove it.")
        return table

    def answer_on(self, scores: pd.DataFrame, free: str | None = None) -> Answer:
        """Under the study's settings, for other scores of some of its rows. They are named (other):NAME.

        The feature `free` is tested even if the study adjusts for it.
        """
        names = [Score(OTHER, str(name)).column for name in scores]
        table = self._filtered(self.state.table.loc[scores.index].join(scores.set_axis(names, axis=1)))
        return replace(answer(self._question(table, names, free), self.rules, silent), names=self.state.names)

    def of_scores(self, scores: pd.DataFrame) -> pd.DataFrame:
        """The verdicts of `answer_on`, under the scores' own names."""
        verdicts = self.answer_on(scores).verdicts.drop(columns="model")
        predictions = [Score.of(column).target for column in verdicts["prediction"]]
        return verdicts.assign(prediction=predictions, title=verdicts["feature"].map(self.state.names.feature))

    def _question(self, table: pd.DataFrame, predictions: list[str] | None = None, free: str | None = None) -> Question:
        settings, resolve = self.state.settings, self.state.dataset.joined.resolve
        kinds = self.state.dataset.kinds | {
            feature.name: kind
            for feature in settings.features
            if feature.name in self.state.feature_names and (kind := kind_of(self.state.dataset, feature))
        }
        label, group = [resolve(name) for name in settings.data.label], settings.data.group
        features, adjusted = self.state.feature_names, [name for name in self.adjusted_for if name != free]
        merged = self.state.groups[table.index]
        groups = group_codes(merged) if len(self.state.duplicate_images) and merged.duplicated().any() else None
        question = Question.checked(
            table,
            label,
            predictions or self.state.predictions,
            features,
            group and resolve(group),
            kinds,
            adjusted,
            groups,
        )
        return replace(question, inputs_cause_label=bool(settings.data.inputs_cause_label))

    @cached_property
    def _variant(self) -> dict[str, object]:
        """The choices that can change a verdict on a given model and feature."""
        settings = self.state.settings
        audit = settings.audit.model_dump(mode="json", exclude={"unconditional", "random_check", "tolerance"})
        edits = {
            name: edit.model_dump(exclude={"title"}, exclude_defaults=True)
            for name, edit in settings.data.columns.items()
        }
        data = {
            "label": settings.data.label,
            "group": settings.data.group,
            "columns": {name: edit for name, edit in edits.items() if edit},
        }
        return {**data, "seed": settings.seed, **audit}

    @cached_property
    def _folder(self) -> Path:
        table, question = self.state.table, self.question
        kinds = [(name, column.kind, column.period, column.may_be_codes) for name, column in question.features.items()]
        identical = self.state.duplicate_images["same_as_row"].to_dict()
        asked = list(question.predictions), kinds, question.inputs_cause_label
        key = value_hash(AUDIT_VERSION, frame_key(table), asked, identical, self._variant)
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
        small = size < QUICK_VALUES and len(self.question.table) > 40
        return self.rules.closed_form and small and "random-check" not in self.missing

    def table(self, name: str) -> pd.DataFrame | None:
        """One of the tables, if it is wanted and has been computed."""
        for file in self._folder.glob(f"{name}.*parquet") if name in self._wanted else []:
            with suppress(OSError, ValueError):
                return _read(file)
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
        write_part(self._folder, name, frame)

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
        state, features = self.state, {feature.name: feature for feature in settings.features}
        parts = {name: part for name, part in state.features.items() if isinstance(part, Computed)}
        wordings = {name: state.names.wording(name) for name in [*parts, *settings.audit.adjust_for]}
        for name in (name for name, part in parts.items() if part.origin.estimated):
            wordings[name] = replace(wordings[name], title=wordings[name].title + ESTIMATED)
        names = replace(state.names, features={**state.names.features, **wordings})
        models = {name: state.settings.model(name) for name in verdicts["model"].unique()}
        families = [{source.name for source in state.settings.sources_of(model)} for model in settings.models]
        related = {name: set().union(*(family for family in families if name in family)) for name in models}
        verdicts = without_doubtful(verdicts, self.question, checks := self.checks)
        told = shapes(Answer(verdicts, tests, [], self.question, self.rules, names))
        findings, notes = [], []
        for cell in verdicts.to_dict("records"):
            name, model = cell["feature"], models[cell["model"]]
            circular = [CIRCULAR] if related[model.name] & parts[name].origin.models else []
            shape = told.get((cell["prediction"], name))
            findings.append(
                " ".join([finding(cell, shape, names, self.adjusted_for, model.network is not None), *circular])
            )
            concept = state.feature_columns.concepts.get(name)
            poor = [concept.summary()] if concept and concept.poor else []
            notes.append(" ".join([*circular, *poor, cell["note"]]).strip())
        verdicts = verdicts.assign(
            title=verdicts["feature"].map(names.feature),
            role=verdicts["feature"].map({name: feature.role or "" for name, feature in features.items()}),
            origin=verdicts["feature"].map({name: str(part.origin) for name, part in parts.items()}),
            finding=findings,
            note=notes,
            trained_on=verdicts["model"].map(
                {name: training_note(state.dataset, settings, state.groups, model) for name, model in models.items()}
            ),
            filter="; ".join(map(str, self.filters)),
        )
        owed = {name: self._owed(name) for name in models}
        # Rows that have no score at all never reach the table, and are missing all the same.
        lacking = {name: int((due.positions < 0).sum()) for name, due in owed.items()}
        verdicts["missing"] += verdicts["model"].map(lacking)
        warnings = [*_waiting(settings, state.table.columns), *warnings_of(self.question, verdicts)]
        for name, count in lacking.items():
            if models[name].network and count > FEW_LACKING * len(owed[name].positions):
                warnings.append(
                    f"'{name}' has no score for {count:,} of {len(owed[name].positions):,} rows, whose image is "
                    "missing "
                    "or cannot be read. They are left out: check the image folder."
                )
        warnings += filter(None, [state.dataset.label_warning, *state.dataset.joined.notes])
        if self.about_copies:
            warnings.append(self.about_copies)

        scores = {column: state.scores[Score.of(column).model] for column in self.question.predictions}
        return Answer(
            verdicts, tests, warnings, self.question, self.rules, names, owed, settings.audit.tolerance, scores, checks
        )

    @property
    def checks(self) -> dict[str, Check]:
        """Of the features that were learnt from examples."""
        origins = {name: self.state.feature(name).origin for name in self.state.feature_names}
        return {name: origin.check for name, origin in origins.items() if origin.check}

    @property
    def warnings(self) -> list[str]:
        """About the data. Those about one model are in its answer."""
        return [message for message in self.audit.warnings if message != self.about_copies]

    @cached_property
    def rows(self) -> Ints:
        """Those of the study that are tested."""
        return self.question.table.index.to_numpy()

    @property
    def about_copies(self) -> str:
        """The tests allow for identical images, so this is no warning that must come first."""
        return duplicates.summary(copies) if len(copies := self.state.duplicate_images) else ""

    def against_tolerance(self, verdicts: pd.DataFrame) -> pd.DataFrame:
        """Some of the verdicts, with the gate's judgement."""
        keys = list(zip(verdicts["prediction"], verdicts["feature"], strict=True))
        if len(new := verdicts[[key not in self._judged for key in keys]]):
            rows = gate.judge(self.audit, new).itertuples(index=False)
            self._judged.update(zip(zip(new["prediction"], new["feature"], strict=True), rows, strict=True))
        return verdicts.join(pd.DataFrame([self._judged[key] for key in keys], verdicts.index, gate.COLUMNS))

    @cached_property
    def _judged(self) -> dict[tuple[str, str], tuple[object, ...]]:
        return {}

    def _owed(self, model: str) -> Owed:
        state, frame, labels = self.state, self.state.dataset.frame, self.state.dataset.labels
        filters = [condition.rows(frame) for condition in state.settings.audit.filters if condition.column in frame]
        positions = self.question.table.index.get_indexer(frame.index)
        owed = ((positions >= 0) | np.logical_and.reduce([~state.rows, *filters])) & ~training_rows(
            state.dataset, state.settings.model(model)
        )
        columns = {
            name: self.question.features[name] if name in self.question.unreadable else state.column(name)
            for name in self.question.features
        }
        features = {
            name: replace(column, values=np.resize(column.values, len(frame))[owed]) for name, column in columns.items()
        }
        return Owed(replace(labels, codes=labels.codes[owed]), features, positions[owed])

    @property
    def not_features(self) -> list[str]:
        """Columns that are never proposed as a feature: scores, and what names a row or its image."""
        settings = self.state.settings
        scores = [column for model in settings.models for column in model.columns]
        return [
            *settings.score_sources,
            *scores,
            *filter(None, [settings.data.tables[0].id, settings.data.image_column]),
        ]

    def drivers(self, predictions: tuple[str, ...] | None = None) -> Drivers:
        """Of these scores, or of all."""
        wanted = predictions or tuple(self.question.predictions)
        if lacking := [name for name in wanted if name not in self._drivers]:
            found = find_drivers(self.audit, lacking, self.not_features)
            unticked = dict(list(found.unticked.groupby("prediction")))
            for name, table in found.table.groupby("prediction", sort=False):
                self._drivers[name] = Drivers(table, unticked.get(name, found.unticked.iloc[:0]))
        parts = [self._drivers[name] for name in wanted]
        return Drivers(
            *(pd.concat([getattr(part, name) for part in parts], ignore_index=True) for name in ("table", "unticked"))
        )

    @cached_property
    def _drivers(self) -> dict[str, Drivers]:
        return {}

    def drivers_behind(self, taken: Decided) -> Drivers:
        """Of the score that takes a decision, which may join several of the model's."""
        rule = taken.rule
        if rule.is_one_column and rule.columns[0] in self.question.predictions:
            return self.drivers((rule.columns[0],))
        if (key := str(rule.columns)) not in self._drivers:
            scores = pd.DataFrame({taken.condition: rule.calls(self.rows).scores}, self.rows)
            self._drivers[key] = find_drivers(self.answer_on(scores), skipped=self.not_features)
        return self._drivers[key]

    def gaps(self, taken: Decided) -> pd.DataFrame:
        return harm.gaps(self.question, taken.rule.calls(self.rows), self.audit.names)

    def with_drivers(self, verdicts: pd.DataFrame) -> pd.DataFrame:
        """With the column `driver`, and each family's features together."""
        table = self.drivers(tuple(verdicts["prediction"].unique())).table
        family = table.drop_duplicates("feature").set_index("feature")["family"]
        first = (
            pd.Series(range(len(family)), family.index)
            .groupby(family.where(family != "", family.index))
            .transform("min")
        )
        merged = verdicts.merge(table[["prediction", "feature", "driver", "family"]], how="left")
        return merged.sort_values("feature", key=lambda names: names.map(first), kind="stable", ignore_index=True)

    def main_scores(self, most: int) -> list[str]:
        strongest = strongest_scores(self.audit.verdicts, most)
        return [name for name in self.question.predictions if name in strongest]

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


def _waiting(settings: Settings, columns: pd.Index) -> list[str]:
    """In words, the filters, adjustments and subgroups whose column is gone."""
    audit = settings.audit
    needs = {f"The filter {condition}": condition.column for condition in audit.filters}
    needs |= {f"The adjustment for '{name}'": name for name in audit.adjust_for}
    needs |= {f"The split into subgroups by '{name}'": name for name in settings.use.by or []}
    return [
        f"{what} is not applied: it is waiting for '{name}'. Bring that back, or remove it."
        for what, name in needs.items()
        if name not in columns
    ]


_read = lru_cache(maxsize=16)(read_part)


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
