"""Opening, creating and editing a study's folder."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit
from filelock import BaseFileLock, FileLock
from pydantic import ValidationError

from featureuse._base.errors import InputError, counted, in_words
from featureuse._base.files import write_bytes
from featureuse.data.export import write_copy
from featureuse.storage import history
from featureuse.storage.history import Step, Undone
from featureuse.storage.jobs import Job
from featureuse.storage.paths import stored_paths
from featureuse.storage.settings import FORMAT, Settings

SETTINGS_FILE = "study.toml"
_open_edits: ContextVar[dict[Path, Settings]] = ContextVar("edits")


@dataclass(frozen=True)
class StudyFolder:
    folder: Path

    @classmethod
    def open(cls, path: Path) -> "StudyFolder":
        given, path = path.expanduser(), path.expanduser().resolve()
        if path.is_file() and path.suffix != given.suffix:  # a link into a cache, whose files have no suffix to go by
            path = given.parent.resolve() / given.name
        study = cls(path.parent if path.name == SETTINGS_FILE else path)
        study.settings()
        return study

    @classmethod
    def create(cls, folder: Path, settings: Settings) -> "StudyFolder":
        study = cls(folder.expanduser().resolve())
        if study.exists():
            raise InputError(f"'{folder}' already holds a study. Open it, or choose another folder.")
        write_bytes(study.folder / SETTINGS_FILE, tomlkit.dumps(_plain(settings)).encode())
        return study

    def exists(self) -> bool:
        return (self.folder / SETTINGS_FILE).is_file()

    def settings(self) -> Settings:
        open_edit = _open_edits.get({}).get(self.folder)
        return open_edit.model_copy(deep=True) if open_edit else self._parse(self._text())

    @contextmanager
    def editing(self) -> Iterator[Settings]:
        """Change the settings as they are on disk now. Comments and untouched keys stay as their author wrote them.

        Edits within an edit are part of it: all are saved or none, and one undo takes them back.
        """
        if open_edit := _open_edits.get({}).get(self.folder):
            yield open_edit
            return
        with self._lock():
            text = self._text()
            earlier, settings = self._parse(text), self._parse(text)
            token = _open_edits.set(_open_edits.get({}) | {self.folder: settings})
            try:
                yield settings
            finally:
                _open_edits.reset(token)
            if (after := _plain(settings)) != (before := _plain(earlier)):
                self._require_present(set(stored_paths(settings)) - set(stored_paths(earlier)))
                document = tomlkit.parse(text)
                _update(document, before, after)
                self._parse(edited := tomlkit.dumps(document))
                history.record(self.folder, text, history.described(earlier, settings))
                self._write(edited)

    def _require_present(self, stored: set[str]) -> None:
        for path in (path for path in map(self.path, sorted(stored)) if not path.exists()):
            raise InputError(f"There is nothing at '{path}'. Check the path, or choose it again.")

    def _write(self, text: str) -> None:
        """What was said and written of the earlier settings goes with them."""
        self.forget_tables()
        Job(self.folder).dismiss("failed")
        write_bytes(self.folder / SETTINGS_FILE, text.encode())
        history.record(self.folder, text)

    def forget_tables(self) -> None:
        """Those under `results` are copies, which the next run writes again."""
        for pattern in ("*.csv", "analyses/*/*.csv"):
            for file in (self.folder / "results").glob(pattern):
                write_copy(file, None)

    def history(self) -> list[Step]:
        """The changes that can be undone, the newest first."""
        steps = history.steps(self.folder)
        return steps[1:] if steps and steps[0].before == self._text() else steps

    def undo(self, step: Step) -> Undone | None:
        """Go back to before this step. Where another tab or an earlier click has done so, nothing happens."""
        with self._lock():
            if step not in (steps := self.history()):
                return None
            self._parse(step.before)
            later = f", and {counted(since, 'later change')}" if (since := steps.index(step)) else ""
            undone = Undone(step.description + later, self._text(), step.before)
            files = [recorded.file for recorded in history.steps(self.folder)]
            self._write(step.before)
            for file in files[: files.index(step.file) + 1]:
                file.unlink(missing_ok=True)
            return undone

    def can_redo(self, undone: Undone) -> bool:
        """Only while nothing has changed since."""
        return self._text() == undone.after != undone.before

    def redo(self, undone: Undone) -> None:
        with self._lock():
            if self.can_redo(undone):
                history.record(self.folder, undone.after, undone.description)
                self._write(undone.before)

    def _lock(self) -> BaseFileLock:
        (self.folder / "jobs").mkdir(exist_ok=True)
        return FileLock(self.folder / "jobs" / "settings.lock")

    def path(self, stored: str) -> Path:
        return Path(os.path.normpath(self.folder / stored))

    def stored(self, path: Path) -> str:
        """Relative to the study, so that the two can move together."""
        given, path = path.expanduser(), path.expanduser().resolve()
        if path.is_file() and path.suffix != given.suffix:  # a link into a cache, whose files have no suffix to go by
            path = given.parent.resolve() / given.name
        return (Path(os.path.relpath(path, self.folder)) if path.drive == self.folder.drive else path).as_posix()

    def missing(self) -> list[Path]:
        """What the study refers to, and is not there."""
        settings = self.settings().model_copy(update={"unticked": []})
        lost = [path for stored in stored_paths(settings) if not (path := self.path(stored)).exists()]
        return sorted(lost, key=lambda path: not path.suffix)  # a file first: its name tells a wrong folder

    def keep(self, name: str, content: bytes) -> Path:
        """Save an upload, beside any other file of that name."""
        wanted = Path(Path(name.replace("\\", "/")).name)
        path, copy = self.folder / "files" / wanted, 1
        while path.exists() and path.read_bytes() != content:
            copy += 1
            path = path.with_name(f"{wanted.stem}-{copy}{wanted.suffix}")
        if not path.exists():
            write_bytes(path, content)
        return path

    def keep_folder(self, files: Mapping[str, bytes]) -> Path:
        """Save an uploaded folder, given by its files' paths, under a name that is still free."""
        paths = {name: [part for part in re.split(r"[\\/:]", name) if part.strip(".")] for name in files}
        tops = {parts[0] if len(parts) > 1 else "" for parts in paths.values()}
        top = tops.pop() if len(tops) == 1 else ""
        names = ((top or "upload") + (f"-{copy}" if copy > 1 else "") for copy in count(1))
        folder = next(path for name in names if not (path := self.folder / "files" / name).exists())
        for name, parts in paths.items():
            write_bytes(folder.joinpath(*parts[bool(top) :]), files[name])
        return folder

    def _text(self) -> str:
        if not self.exists():
            cure = "Unpack it, and choose its folder." if self.folder.suffix == ".zip" else "Choose a study's folder."
            raise InputError(f"'{self.folder}' is not a study: it has no {SETTINGS_FILE}. {cure}")
        return (self.folder / SETTINGS_FILE).read_text(encoding="utf-8-sig", errors="replace")

    def _parse(self, text: str) -> Settings:
        file = self.folder / SETTINGS_FILE
        try:
            content = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"'{file}' is not valid TOML: {error}. Correct that line.") from None
        if isinstance(content.get("format"), int) and content["format"] > FORMAT:
            raise InputError(
                f"This study has format {content['format']}, and this FeatureUse reads up to {FORMAT}. "
                "Update FeatureUse to open it."
            )
        try:
            return Settings.model_validate(content)
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"])) or "the settings"
            raise InputError(f"In '{file}', {where}: {in_words(error)} Correct or remove that key.") from None


def _plain(settings: Settings) -> dict[str, Any]:
    plain = _without_empty(settings.model_dump(mode="json", exclude_none=True))
    if settings.use.by == []:  # no subgroups, which is not the same as no choice
        plain["use"]["by"] = []
    return plain | {"decision": plain["decision"][0]} if len(settings.decision) == 1 else plain


def _without_empty(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_empty(item) for key, item in value.items() if item not in ([], {})}
    return [_without_empty(item) for item in value] if isinstance(value, list) else value


def _update(document: MutableMapping[str, Any], before: dict[str, Any], after: dict[str, Any]) -> None:
    for key in before.keys() - after.keys():
        document.pop(key, None)
    for key, value in after.items():
        if value == before.get(key):
            continue
        if isinstance(value, dict) and isinstance(document.get(key), MutableMapping):
            _update(document[key], before.get(key, {}), value)
        else:
            document[key] = value
