"""Earlier versions of a study's settings, and what each change did."""

import time
from dataclasses import dataclass
from pathlib import Path

from featureuse._base.errors import capitalised, listing
from featureuse._base.files import write_bytes
from featureuse.data.names import Nouns
from featureuse.features.wording import wording_of
from featureuse.storage.settings import Settings

KEPT = 200
BY_HAND = "Edited study.toml by hand"
SECTIONS = ("data", "audit", "use")
SETTING_WORDS = {
    "by": "the subgroups",
    "excused": "which edits count",
    "decision": "the decision or its criteria",
    "adjust_for": "what is adjusted for",
    "alpha": "the error rate",
    "columns": "a column",
    "group": "the id that groups the rows",
    "images": "the image folder",
    "masks": "the mask folder",
    "names": "the names of the classes",
    "prefer": "which table is right",
    "unconditional": "the comparison with a plain test",
}


@dataclass(frozen=True)
class Step:
    """One change. Its file holds what it did, in the first line, and then the settings as they were before."""

    file: Path

    @property
    def time(self) -> float:
        return int(self.file.stem) / 1e9

    @property
    def description(self) -> str:
        return self._parts[0].removeprefix("# ")

    @property
    def before(self) -> str:
        return self._parts[1]

    @property
    def _parts(self) -> tuple[str, str]:
        return self.file.read_text(encoding="utf-8", errors="replace").partition("\n")[::2]


@dataclass(frozen=True)
class Undone:
    """What an undo took back, and the settings before and after it."""

    description: str
    before: str
    after: str


def steps(study_folder: Path) -> list[Step]:
    """Newest first."""
    files = (file for file in (study_folder / "history").glob("*.toml") if file.stem.isdecimal())
    return [Step(file) for file in sorted(files, key=lambda file: -int(file.stem))]


def record(study_folder: Path, text: str, description: str = BY_HAND) -> None:
    """Text that was just written is recorded too: if the file then differs from it, someone edited it by hand."""
    earlier = steps(study_folder)
    number = max([time.time_ns(), *(int(step.file.stem) + 1 for step in earlier[:1])])  # a clock can be set back
    description = " ".join(description.splitlines())
    write_bytes(study_folder / "history" / f"{number}.toml", f"# {description}\n{text}".encode())
    if earlier and earlier[0].before == text:
        earlier.pop(0).file.unlink()
    for old in earlier[KEPT:]:
        old.file.unlink(missing_ok=True)


def described(before: Settings, after: Settings) -> str:
    old, new = _parts(before), _parts(after)
    told = []
    for what in old:
        gone, added = (
            [name for name in side[what] if name not in other[what]] for side, other in ((old, new), (new, old))
        )
        changed = [name for name in old[what] if name in new[what] and old[what][name] != new[what][name]]
        if len(gone) == len(added) == 1:
            told.append(f"replaced the {what} '{gone[0]}' with '{added[0]}'")
            continue
        for verb, names in (("removed", gone), ("added", added), ("changed", changed)):
            if names:
                told.append(f"{verb} the {what} {listing(names)}" if len(names) == 1 else f"{verb} {listing(names, 3)}")
    for was, now in zip(before.models, after.models, strict=False) if not told else ():
        keys = [key for key in ("conclusion", "conclusions", "tags") if getattr(was, key) != getattr(now, key)]
        told += [f"changed the {key} of '{now.name}'" for key in keys]
    sections = [(getattr(before, name), getattr(after, name)) for name in SECTIONS]
    for first, second in [(before, after), *sections] if not told else ():
        keys = [key for key, value in first if value != getattr(second, key) and key not in SECTIONS]
        told += [f"changed {SETTING_WORDS.get(key, 'the ' + key.replace('_', ' '))}" for key in keys]
    text = ", ".join(told[:3]) or "changed the settings"
    return capitalised(text)


def _parts(settings: Settings) -> dict[str, dict[str, object]]:
    return {
        "table": {Path(table.path).name: table for table in settings.data.tables},
        "model": {
            model.name: model.model_dump(exclude={"conclusion", "conclusions", "tags"}) for model in settings.models
        },
        "feature": {
            wording_of(feature.name, feature.scorer, settings.data.columns, Nouns()).title: feature
            for feature in settings.features
        },
        "analysis": {
            " of ".join(filter(None, [analysis.kind.replace("_", " "), analysis.model])): [
                other for other in settings.analyses if (other.kind, other.model) == (analysis.kind, analysis.model)
            ]
            for analysis in settings.analyses
        },
    }
