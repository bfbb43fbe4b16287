"""How to speak of a feature."""

import re
from collections.abc import Mapping

from featureuse.data.edits import ColumnEdit
from featureuse.data.modalities import KnownColumn, known_column
from featureuse.data.names import Nouns, Wording, uncapitalised
from featureuse.features.scorers import SCORERS


def wording_of(name: str, scorer: str | None, edits: Mapping[str, ColumnEdit], nouns: Nouns) -> Wording:
    """Without a scorer, `name` is a column, to which the user's `edits` may have given a title."""
    if built_in := SCORERS.get(scorer or ""):
        ends = built_in.ends and (nouns.fill(built_in.ends[0]), nouns.fill(built_in.ends[1]))
        return Wording(
            nouns.fill(built_in.title),
            ends,
            built_in.bands,
            built_in.topic,
            subgroup=built_in.subgroup,
            caveat=built_in.estimates,
        )
    if scorer == "examples":
        without, with_it = (f"where {uncapitalised(name)} is {word}" for word in ("absent", "present"))
        return Wording(name, (without, with_it), {without: 0.5, with_it: 1}, subgroup=True)
    if scorer:
        return Wording(name)
    known = known_column(name) or KnownColumn(name)
    spaced = name.replace("_", " ").capitalize() if re.fullmatch(r"[a-z]+(_[a-z]+)*", name) else name
    title = edits.get(name, ColumnEdit()).title or known.title or spaced
    if alike := SCORERS.get(known.scorer or ""):
        return Wording(title, alike.ends, family=alike.topic)
    return Wording(title, of_patient=known.of_patient, subgroup=known.subgroup, case_mix=known.case_mix)


def column_title(name: str, edits: Mapping[str, ColumnEdit]) -> str:
    return wording_of(name, None, edits, Nouns()).title
