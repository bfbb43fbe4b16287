"""What a stress test tries: which edits, at which strengths."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from featureuse._base.arrays import Bools, Pixels
from featureuse._base.errors import InputError, unknown
from featureuse.analyses.confirming.edit_choice import edits_of
from featureuse.analyses.confirming.editor import Editor
from featureuse.analyses.result import Part
from featureuse.analyses.task import Task
from featureuse.data.modalities import ANY
from featureuse.data.names import Names
from featureuse.explain.edits import EDITS, Edit, PlacedEdit
from featureuse.study.snapshot import Snapshot

UNEDITED = "unedited"


class Trial(Part):
    """One edit at one strength."""

    edit: str  # the feature that it moves, or else its own name
    how: str  # its name among the edits
    strength: float = 1
    role: Literal["feature", "acquisition", "harmless"] = "acquisition"
    judged: bool = True  # it is the strongest in its direction. The others only draw the curve
    rarity: float | None = None  # the share of the study's images that lie as far out

    @property
    def key(self) -> str:
        return f"{self.edit} {self.how} {self.strength:g}"

    def title(self, names: Names) -> str:
        edit = EDITS[self.how]
        if isinstance(edit, PlacedEdit):
            return f"{names.feature(self.edit)}, {'pasted' if edit.adds else 'painted out'}"
        title = edit.name_in_list or names.nouns.fill(edit.title)
        return f"{title} (harmless)" if self.role == "harmless" else title

    @property
    def size(self) -> str:
        """In the edit's own unit and, where that was measured, against the user's own images."""
        if isinstance(edit := EDITS[self.how], PlacedEdit):
            return "as it is in your images" if edit.adds else ""
        sign = "+" if min(edit.strengths) < 0 else ""
        amount = (
            f"{edit.unit[0].lower() + edit.unit[1:] if edit.unit[1].islower() else edit.unit}: {self.strength:{sign}g}"
            if edit.unit
            else ""
        )
        if self.rarity is None:
            return amount
        end = edit.ends[self.strength > 0]
        if not self.rarity:
            return f"{amount}, more {end} than any of yours"
        return f"{amount}, as {end} as 1 in {float(f'{1 / self.rarity:.1g}'):.0f} of yours"


@dataclass(frozen=True, eq=False)
class Planned:
    """An edit, ready to be made."""

    editor: Editor
    name: str
    role: Literal["feature", "acquisition", "harmless"]

    def trials(self) -> list[Trial]:
        strengths = self.editor.strengths
        ends = {max(side, key=abs) for sign in (-1, 1) if (side := [size for size in strengths if sign * size > 0])}
        return [
            Trial(
                edit=self.name,
                how=self.editor.edit.name,
                strength=size,
                role=self.role,
                judged=size in ends,
                rarity=None if np.isnan(rarity) else rarity,
            )
            for size, rarity in zip(strengths, self.editor.rarity(), strict=True)
        ]

    def made(self, row: int, strength: float) -> Pixels:
        """Raises `Missing` or `Unreadable`."""
        return self.editor.apply(row, self.editor.task.small_sample(row), strength)


def offered(state: Snapshot) -> dict[str, list[Edit | PlacedEdit]]:
    """By the name that a result gives it: the study's features first, and then the changes of acquisition."""
    modality, found = state.dataset.modality or ANY, dict[str, list[Edit | PlacedEdit]]()
    taken: set[str] = set()
    for name in state.feature_names:
        edits = edits_of(state.settings.feature(name), state.dataset.modality)
        if edits := [edit for edit in edits if isinstance(edit, PlacedEdit) or edit.name not in taken]:
            found[name] = edits
            taken |= {edit.name for edit in edits}
    usual = [EDITS[name] for name in modality.acquisition if name not in taken]
    for edit in (edit for edit in usual if not getattr(edit, "specialised", False) or edit.name in modality.edits):
        found.setdefault(f"{edit.name} (drawn)" if edit.name in state.features else edit.name, []).append(edit)
    return dict(sorted(found.items(), key=lambda pair: not isinstance(pair[1][0], PlacedEdit)))


def planned(task: Task, chosen: Sequence[str] | None) -> Iterator[Planned]:
    """The harmless edit comes right after the first."""
    state, known = task.state, offered(task.state)
    known = {name: _edits_named(state, name, known) for name in chosen} if chosen else known
    harmless = (state.dataset.modality or ANY).harmless
    for place, (name, edits) in enumerate(known.items()):
        feature = (
            name
            if name in state.features and edits[0] in edits_of(state.settings.feature(name), state.dataset.modality)
            else None
        )
        for edit in edits:
            yield Planned(Editor(task, edit, feature, gauged=True), name, "feature" if feature else "acquisition")
        if not place:
            yield Planned(Editor(task, EDITS[harmless], None), harmless, "harmless")


def _edits_named(state: Snapshot, name: str, known: dict[str, list[Edit | PlacedEdit]]) -> list[Edit | PlacedEdit]:
    if name in known:
        return known[name]
    if name in state.feature_names and (edits := edits_of(state.settings.feature(name), state.dataset.modality)):
        return edits
    if isinstance(edit := EDITS.get(name), Edit):
        return [edit]
    if name in state.feature_names:
        raise InputError(f"No edit here changes '{name}'. You can supply images that you have edited yourself.")
    raise unknown("edit", name, known)


def editors_for(task: Task, feature: str | None, edits: Sequence[str] | None, sources: Bools | None) -> list[Planned]:
    """For a fix, by the stress test's names. Nothing outside `sources` is cut or learnt from."""
    names = list(dict.fromkeys([*filter(None, [feature]), *(edits or [])]))
    plans = [plan for plan in planned(task, names) if plan.role != "harmless"] if names else []
    for plan in plans:
        plan.editor.sources = sources
    return plans
