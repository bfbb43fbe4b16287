"""An analysis of a study: finding its result only while that is current, and computing it."""

import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import pandas as pd
from pydantic import BaseModel, ConfigDict

from featureuse._base.cluster import Machine
from featureuse._base.errors import InputError, checked
from featureuse._base.files import file_hash, value_hash, write_bytes
from featureuse._base.progress import Progress
from featureuse.data.export import csv_bytes
from featureuse.figures.blocks import Block, Table
from featureuse.models.spec import WEIGHT_SUFFIXES
from featureuse.study import hashes
from featureuse.study.analyses import options
from featureuse.study.analyses.kinds import KINDS, Kind
from featureuse.study.cache import Store
from featureuse.study.columns import network_key
from featureuse.study.folder import Study
from featureuse.study.settings import Analysis, Model
from featureuse.study.snapshot import Snapshot, frame_key

RESULT = "result.json"


class Result(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    key: str
    blocks: list[Block]


def subject_of(analysis: Analysis) -> list[str]:
    """What tells it from the study's other analyses."""
    kind = KINDS.get(analysis.kind)
    values = (
        [analysis.options.get(name, kind.options.model_fields[name].default) for name in kind.subject] if kind else []
    )
    return [analysis.kind, *(one for one in (analysis.model, *values) if isinstance(one, str))]


def put_analysis(study: Study, analysis: Analysis, *, remove: bool = False) -> None:
    with study.editing() as settings:
        others = [one for one in settings.analyses if subject_of(one) != subject_of(analysis)]
        settings.analyses = others if remove else [*others, analysis]


@dataclass(frozen=True, eq=False)
class Record:
    state: Snapshot
    analysis: Analysis

    @property
    def kind(self) -> Kind:
        return KINDS.pick(self.analysis.kind)

    @property
    def title(self) -> str:
        name, *rest = subject_of(self.analysis)
        return ": ".join(filter(None, [KINDS[name].title if name in KINDS else name, ", ".join(rest)]))

    @property
    def name(self) -> str:
        subject = subject_of(self.analysis)
        return re.sub(r"[^\w]+", "-", " ".join(subject))[:60] + f"-{value_hash(subject)[:4]}"

    @property
    def folder(self) -> Path:
        return self.state.study.folder / "results" / "analyses" / self.name

    @cached_property
    def options(self) -> options.Options:
        return checked(self.kind.options, self.analysis.options, f"The settings of '{self.kind.title}'")

    @property
    def model(self) -> Model | None:
        return None if self.analysis.model is None else self.state.model(self.analysis.model)

    @cached_property
    def key(self) -> str:
        """Of all that the result depends on."""
        state, chosen = self.state, self.options.model_dump()
        if obstacle := self.kind.obstacle(self.model):
            raise InputError(obstacle)
        for name in options.PATHS:
            if chosen.get(name):
                chosen[name] = self._content(state.study.path(chosen[name]))
        inputs: list[object] = [state.data_key] if state.settings.data.tables and self.kind.name != "experiment" else []
        for name in filter(None, map(chosen.get, options.FEATURES)):
            inputs.append(frame_key(state.feature(name).values))
        if self.kind.all_features:
            inputs += [
                [frame_key(state.feature(name).values) for name in state.feature_names],
                state.settings.audit.model_dump(exclude={"tolerance", "unconditional", "random_check"}),
            ]
        if column := chosen.get("column"):
            inputs.append(frame_key(state.dataset.column(column).to_frame()))
        for model in state.sources_of(self.model) if self.model else []:
            if isinstance(part := state.models[model.name], InputError):
                raise part
            network = model.network and [network_key(state.study, model, state.settings.seed), model.network.activation]
            held_out = value_hash(state.held_out(model).tobytes().hex())
            inputs.append([model.name, model.classes, model.stands_for, held_out, network])
        return value_hash(self.kind.name, self.kind.version, chosen, state.settings.seed, inputs)

    @staticmethod
    def _content(path: Path) -> str:
        if path.is_file():
            return file_hash(path)
        weights = sorted(file for file in path.glob("*") if file.suffix in WEIGHT_SUFFIXES)
        return "".join(map(hashes.stamp, weights or [path]))

    @property
    def blocks(self) -> list[Block] | None:
        with suppress(InputError, OSError, ValueError):
            if (result := _read(file := self.folder / RESULT, hashes.stamp(file))).key == self.key:
                return result.blocks
        return None

    @property
    def failure(self) -> str | None:
        try:
            return self._store.failure()
        except InputError as error:
            return str(error)

    @property
    def missing(self) -> bool:
        return self.blocks is None and self.failure is None

    @property
    def _store(self) -> Store:
        return Store(self.state.study.folder, self.key)

    @property
    def curves(self) -> pd.DataFrame | None:
        """Of a training that is under way."""
        with suppress(InputError, OSError, ValueError):
            return pd.read_json(self._store.folder / "work" / "curves.json")
        return None

    def compute(self, progress: Progress, machine: Machine) -> None:
        from featureuse.study.analyses.task import Task

        work = self._store.folder / "work"
        try:
            blocks = self.kind.load()(Task(self.state, self.model, progress, machine, self.folder, work), self.options)
        except InputError as error:
            return self._store.fail(str(error))
        for old in self.folder.glob("*.csv"):
            old.unlink()
        for table in (block for block in blocks if isinstance(block, Table)):
            write_bytes(self.folder / f"{table.name}.csv", csv_bytes(table.frame))
        write_bytes(self.folder / RESULT, Result(key=self.key, blocks=blocks).model_dump_json().encode())
        shutil.rmtree(work, ignore_errors=True)


def records(state: Snapshot, *kinds: str) -> list[Record]:
    """Of these kinds, or of all."""
    return [Record(state, one) for one in state.settings.analyses if not kinds or one.kind in kinds]


@lru_cache(maxsize=32)
def _read(file: Path, stamp: str) -> Result:
    return Result.model_validate_json(file.read_bytes())
