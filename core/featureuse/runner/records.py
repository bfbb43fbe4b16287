"""An analysis of a study: finding its result only while that is current, and computing it."""

import json
import re
import shutil
import traceback
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from featureuse._base.cluster import HERE, Machine
from featureuse._base.errors import Cancelled, InputError, checked
from featureuse._base.files import file_hash, value_hash, write_bytes
from featureuse._base.progress import Progress, silent
from featureuse.adversarial.methods import ATTACKS
from featureuse.analyses.confirming.edit_choice import edit_title
from featureuse.analyses.confirming.trials import offered
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import FEATURES, PATHS, Options
from featureuse.analyses.result import Context, Result
from featureuse.analyses.task import SO_FAR, Task
from featureuse.data.export import write_copy
from featureuse.figures.blocks import Grid
from featureuse.models.spec import WEIGHT_SUFFIXES
from featureuse.runner import format_1
from featureuse.runner.kinds import KINDS
from featureuse.storage import hashes
from featureuse.storage.cache import Store
from featureuse.storage.folder import StudyFolder
from featureuse.storage.jobs import Job
from featureuse.storage.settings import Analysis, Decision, Model
from featureuse.study.columns import network_key
from featureuse.study.snapshot import Snapshot, frame_key
from featureuse.study.training_rows import held_out

RESULT = "result.json"
KEYED = ("classes", "name", "threshold", "sensitivity", "specificity")  # of a decision, by release 0271ae3
KEPT_RESULTS = 30  # that others have replaced
CANCELLED = "It was cancelled."
NOT_COUNTED = "An earlier release counted this, not at the study's decision. Run the study to count it again."


def subject_of(analysis: Analysis) -> list[str]:
    """What tells it from the study's other analyses."""
    values = [analysis.model]
    if kind := KINDS.get(analysis.kind):
        values += [analysis.options.get(name, kind.options.model_fields[name].default) for name in kind.subject]
    return [analysis.kind, *(value for value in values if isinstance(value, str))]


def put_analysis(study: StudyFolder, analysis: Analysis, *, remove: bool = False) -> None:
    with study.editing() as settings:
        others = [other for other in settings.analyses if subject_of(other) != subject_of(analysis)]
        settings.analyses = others if remove else [*others, analysis]
    Job(study.folder).release(_name(subject_of(analysis)))


def _name(subject: list[str]) -> str:
    return re.sub(r"[^\w]+", "-", " ".join(subject))[:60] + f"-{value_hash(subject)[:4]}"


@dataclass(frozen=True, eq=False)
class Record:
    state: Snapshot
    analysis: Analysis

    @property
    def kind(self) -> Kind[Any]:
        return KINDS.pick(self.analysis.kind)

    @property
    def title(self) -> str:
        name, *rest = subject_of(self.analysis)
        options, names = self.analysis.options, self.state.names
        titles = {options.get(key): names.label(options[key]) for key in ("target", "finding") if options.get(key)}
        titles |= {options[key]: names.feature(options[key]) for key in FEATURES if options.get(key)}
        titles |= {options["edit"]: edit_title(options["edit"], names.nouns)} if "edit" in options else {}
        rest = [
            *rest[: bool(self.analysis.model)],
            *(titles.get(part, part) for part in rest[bool(self.analysis.model) :]),
        ]
        return ": ".join(filter(None, [KINDS[name].title if name in KINDS else name, ", ".join(rest)]))

    @property
    def heading(self) -> str:
        """For a reader. Programs look results up by their `title`, which names an attack by its code."""
        method = self.analysis.options.get("method", "pgd") if self.analysis.kind == "attack" else ""
        return self.title.replace(f", {method}", f", {ATTACKS[method].title}") if method in ATTACKS else self.title

    @property
    def name(self) -> str:
        return _name(subject_of(self.analysis))

    @property
    def folder(self) -> Path:
        # Release 4dd9fc7 kept one attack a model, whichever finding it was about.
        plain = self.analysis.model_copy(update={"options": self.analysis.options | {"finding": None}})
        current, shared = (
            self.state.study.folder / "results" / "analyses" / _name(subject_of(analysis))
            for analysis in (self.analysis, plain)
        )
        with suppress(OSError, InputError):
            if shared != current and not current.exists() and self.key.encode() in (shared / RESULT).read_bytes():
                return shared
        return current

    @cached_property
    def options(self) -> Options:
        return checked(self.kind.options, self.analysis.options, f"The settings of '{self.kind.title}'")

    @property
    def model(self) -> Model | None:
        return None if self.analysis.model is None else self.state.settings.model(self.analysis.model)

    @cached_property
    def key(self) -> str:
        """Of all that the result depends on. Saved results carry it, so what it is made of must not change."""
        return self._key(None)

    def _matches(self, saved_key: str) -> bool:
        """Release 0271ae3 made the decision part of the key."""
        decisions = self.state.settings.decision if self.kind.count else []
        return saved_key == self.key or saved_key in map(self._key, decisions[:1])

    def _key(self, decision: Decision | None) -> str:
        spelled = " ".join(f"{name}={getattr(decision, name)!r}" for name in KEYED) if decision else "None"
        state, chosen = self.state, self.options.model_dump()
        chosen = {name: value for name, value in chosen.items() if value is not None or name not in self.kind.added}
        if obstacle := self.kind.obstacle(self.model):
            raise InputError(obstacle)
        for name in PATHS:
            if chosen.get(name):
                chosen[name] = _content(state.study.path(chosen[name]))
        inputs: list[object] = [state.data_key] if state.settings.data.tables and self.kind.needs_data else []
        for name in filter(None, map(chosen.get, FEATURES)):
            inputs.append(frame_key(state.feature(name).values))
        if self.kind.all_features:
            inputs += [
                [frame_key(state.feature(name).values) for name in state.feature_names],
                state.settings.audit.model_dump(exclude={"tolerance", "unconditional", "random_check"}),
            ]
        if decision and decision.classes == [chosen.get("target")]:
            inputs.append(spelled)
        if column := chosen.get("column"):
            inputs.append(frame_key(state.dataset.column(column).to_frame()))
        if self.kind.edits_features and not chosen.get("feature"):
            inputs += [
                (name, name in state.feature_names and frame_key(state.feature(name).values)) for name in offered(state)
            ]
        for model in (
            source for own in self.kind.models(state, self.model) for source in state.settings.sources_of(own)
        ):
            if isinstance(part := state.models[model.name], InputError):
                raise part
            network = model.network and [network_key(state.study, model, state.settings.seed), model.network.activation]
            tested = value_hash(held_out(state.dataset, model).tobytes().hex())
            inputs.append([model.name, model.classes, model.stands_for, tested, network])
            if self.kind.of_scores:
                inputs += [frame_key(part.values.round(4)), spelled]
        return value_hash(self.kind.name, self.kind.version, chosen, state.settings.seed, inputs)

    @property
    def result(self) -> Result[Any] | None:
        """None unless it matches the current inputs."""
        with suppress(InputError):
            for folder in (self.folder, self._set_aside(self.key)):
                if (saved := self._saved_in(folder)) and self.kind.count:
                    return _recounted(
                        self.state, self.analysis.model_dump_json(), folder, hashes.stamp(folder / RESULT)
                    )
                if saved:
                    return saved
        return None

    def _set_aside(self, key: str) -> Path:
        """Where a result waits after another has replaced it, so that Undo brings it back."""
        return self.state.study.folder / "history" / "results" / key

    def _take_folder(self) -> None:
        """Move the result of other inputs out of it, and back in the one of these, if there was one."""
        folder, own = self.folder, self._set_aside(self.key)
        if self._saved_in(folder):
            return
        with suppress(OSError, ValueError, KeyError):
            aside = self._set_aside(re.sub(r"\W", "", json.loads((folder / RESULT).read_bytes())["key"]) or "-")
            shutil.rmtree(aside, ignore_errors=True)
            aside.parent.mkdir(parents=True, exist_ok=True)
            folder.rename(aside).touch()
        if self._saved_in(own):
            shutil.rmtree(folder, ignore_errors=True)
            own.rename(folder)
        for old in sorted(own.parent.glob("*"), key=lambda path: path.stat().st_mtime)[:-KEPT_RESULTS]:
            shutil.rmtree(old, ignore_errors=True)

    def _saved_in(self, folder: Path) -> Result[Any] | None:
        with suppress(InputError, OSError, ValueError, KeyError, TypeError):
            file = folder / RESULT
            key, saved = _read(self.state.study, file, hashes.stamp(file), self.kind.result(self.options))
            if self._matches(key):
                return self._placed(saved, folder)
        return None

    def _counted(self, result: Result[Any]) -> Result[Any]:
        if self.kind.count is None or result._saved_blocks is not None:
            return result
        if self._lacks_scores(result):
            return result.model_copy(update={"warnings": [*result.warnings, NOT_COUNTED]})
        return result.model_copy(update=self.kind.count(self._task(), self.options, result))

    def _lacks_scores(self, result: Result[Any]) -> bool:
        return result._saved_blocks is None and self.kind.counted_from not in (None, *result.model_fields_set)

    def _placed(self, result: Result[Any], folder: Path) -> Result[Any]:
        placed = result.model_copy()
        placed._context = Context(self.analysis.model or "", self.options, self.state.names, folder)
        return placed

    @property
    def failure(self) -> str | None:
        try:
            return Job(self.state.study.folder).held(self.name, self.key)
        except InputError as error:
            return str(error)

    def hold(self, reason: str) -> None:
        """Stop it, and keep it from starting until it is asked for again."""
        with suppress(InputError):  # without a key, it cannot run anyway
            Job(self.state.study.folder).hold(self.name, self.key, reason)

    @property
    def missing(self) -> bool:
        saved = self._saved_in(self.folder)
        # One under an earlier release's key is saved again, or the next decision would lose it.
        outdated = saved is None or self._lacks_scores(saved) or (saved._saved_blocks is None and not self._under_key)
        return self.failure is None and outdated

    @property
    def _under_key(self) -> bool:
        with (self.folder / RESULT).open("rb") as file:
            return self.key.encode() in file.read(100)

    @property
    def _store(self) -> Store:
        return Store(self.state.study.folder, self.key)

    @property
    def progress_stamp(self) -> str:
        """Changes when more of the result is known."""
        with suppress(InputError, OSError):
            return hashes.stamp(self._store.folder / "work" / SO_FAR)
        return ""

    @property
    def so_far(self) -> Result[Any] | None:
        """What an unfinished run has published."""
        with suppress(InputError, OSError, ValueError):
            file = self._store.folder / "work" / SO_FAR
            saved = _read(self.state.study, file, hashes.stamp(file), self.kind.result(self.options))[1]
            return self._counted(self._placed(saved, self.folder))
        return None

    @property
    def curves(self) -> pd.DataFrame | None:
        """Of a training that is under way."""
        with suppress(InputError, OSError, ValueError):
            return pd.read_json(self._store.folder / "work" / "curves.json")
        return None

    def _task(self, progress: Progress = silent, machine: Machine = HERE) -> Task:
        return Task(self.state, self.model, progress, machine, self.folder, self._store.folder / "work", saved_results)

    def seconds(self) -> float | None:
        """About how long it will take, where that is minutes."""
        return _seconds(self.state, self.analysis.model_dump_json()) if self.kind.seconds else None

    def computed(self, progress: Progress = silent, machine: Machine = HERE) -> Result[Any]:
        """Now, and without saving it."""
        return self._counted(self._placed(self.kind.run(self._task(progress, machine), self.options), self.folder))

    def export(self) -> None:
        """Its tables as CSV files, if it is current."""
        if (found := self.result) and found.folder == self.folder:
            drawn = {block.name: block.frame for block in found._saved_blocks or () if isinstance(block, Grid)}
            for name, table in (drawn or found.tables).items():
                write_copy(self.folder / f"{name}.csv", table)

    def compute(self, progress: Progress, machine: Machine) -> None:
        task = self._task(progress, machine)
        try:
            self._take_folder()
            saved = self._saved_in(self.folder)
            result = saved if saved and not self._lacks_scores(saved) else self.kind.run(task, self.options)
            result = self._counted(result)
        except InputError as error:
            return self.hold(str(error))
        except Cancelled:
            raise
        except OSError as error:
            return self.hold(f"{error}. Check the path, its permissions and the free space.")
        except Exception as error:  # the other analyses go on
            traceback.print_exc()
            return self.hold(Job(self.state.study.folder).unexpected(error))
        if result._saved_blocks is None:
            write_bytes(self.folder / RESULT, f'{{"key": "{self.key}", "result": {result.model_dump_json()}}}'.encode())
        self.export()
        if self.kind.follow_up:
            self.kind.follow_up(self.state.study, self.options, result)
        shutil.rmtree(task.work, ignore_errors=True)


def records(state: Snapshot, *kinds: str) -> list[Record]:
    """Of these kinds, or of all."""
    return [Record(state, analysis) for analysis in state.settings.analyses if not kinds or analysis.kind in kinds]


def saved_results(state: Snapshot) -> list[Result[Any]]:
    return [found for record in records(state) if (found := record.result)]


def at_once(state: Snapshot, kind: str, model: str | None = None, **options: Any) -> Result[Any]:
    """The result of an analysis that is not saved, since it only reads what the study has."""
    return Record(state, Analysis(kind=kind, model=model, options=options)).computed()


def _content(path: Path) -> str:
    if path.is_file():
        return file_hash(path)
    weights = sorted(file for file in path.glob("*") if file.suffix in WEIGHT_SUFFIXES)
    return "".join(map(hashes.stamp, weights or [path]))


@lru_cache(maxsize=32)
def _read(study: StudyFolder, file: Path, stamp: str, kind: type[Result[Any]]) -> tuple[str, Result[Any]]:
    saved = json.loads(file.read_bytes())
    if "blocks" in saved:
        return saved["key"], format_1.migrated(kind, saved["blocks"], study)
    return saved["key"], kind.model_validate(saved["result"])


@lru_cache(maxsize=16)
def _seconds(state: Snapshot, analysis: str) -> float:
    record = Record(state, Analysis.model_validate_json(analysis))
    assert record.kind.seconds
    return record.kind.seconds(record._task(), record.options)


@lru_cache(maxsize=32)
def _recounted(state: Snapshot, analysis: str, folder: Path, stamp: str) -> Result[Any] | None:
    record = Record(state, Analysis.model_validate_json(analysis))
    return (saved := record._saved_in(folder)) and record._counted(saved)
