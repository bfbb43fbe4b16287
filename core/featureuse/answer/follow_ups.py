"""What Confirm and Fix have found about a model, in brief, to stand beside its answer."""

from featureuse.analyses.result import drawn
from featureuse.figures.blocks import Text
from featureuse.runner.records import records
from featureuse.storage.settings import Model
from featureuse.study.snapshot import Snapshot


def follow_ups(state: Snapshot, model: Model) -> list[tuple[str, str]]:
    """A heading and the leading finding of each. A fix belongs to the original model and to the new one."""
    found = []
    for record in records(state, "intervention", "comparison"):
        own, feature, fix = record.model, record.analysis.options.get("feature"), record.kind.name == "comparison"
        if not (own and feature and model.name in (own.name, fix and own.derived_from) and record.result):
            continue
        title = state.names.within(feature)
        heading = f"The fix against {title}, as “{own.name}”." if fix else f"Editing {title}."
        lines = [block.text for block in drawn(record.result) if isinstance(block, Text) and block.kind == "finding"]
        found += [(heading, line) for line in lines[:1]]
    return found
