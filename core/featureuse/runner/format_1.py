"""Results of release 4dd9fc7, which saved sentences, charts and pictures. They show as they did, with their tables."""

from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from pydantic import TypeAdapter

from featureuse.analyses.result import Picture, Result
from featureuse.figures.blocks import Block, Chart, Grid, Offer, Pictures, Text
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Feature, Model
from featureuse.study.changes.models import ProposedModel

TRACES = ("scatter", "scattergl", "box", "bar", "heatmap")


def migrated(kind: type[Result[Any]], saved: list[dict[str, Any]], study: StudyFolder) -> Result[Any]:
    blocks = [_block(block, study) for block in saved]
    fields: dict[str, Any] = {block.name.replace("-", "_"): block.frame for block in blocks if isinstance(block, Grid)}
    fields["warnings"] = [block.text for block in blocks if isinstance(block, Text) and block.kind == "warning"]
    for name, subject in (("models", ProposedModel), ("features", Feature)):
        fields[name] = [block.subject for block in blocks if isinstance(getattr(block, "subject", None), subject)]  # type: ignore[union-attr]
    result = kind.model_construct(**{name: value for name, value in fields.items() if name in kind.model_fields})
    result._saved_blocks = blocks
    return result


def _block(saved: dict[str, Any], study: StudyFolder) -> Block:
    match saved["kind"]:
        case "table":
            return Grid(Path(saved["name"]).name, pd.DataFrame(saved["rows"], columns=saved["columns"]), saved["shown"])
        case "chart":
            # Someone else's study must not make the browser fetch pictures or maps.
            traces = [trace for trace in saved["figure"]["data"] if trace.get("type") in TRACES]
            layout = {key: part for key, part in saved["figure"]["layout"].items() if key not in ("images", "template")}
            return Chart(saved["title"], go.Figure(traces, layout, skip_invalid=True))
        case "pictures":
            images = TypeAdapter(list[Picture]).validate_python(saved["files"])
            return Pictures(images, saved["captions"], int(saved["across"]), saved["private"])
        case "offer":
            return Offer(saved["label"], _subject(saved, study), saved["proposed"])
    kinds: dict[str, Any] = {kind: kind for kind in ("finding", "note", "warning", "heading")}
    return Text(kinds[saved["kind"]], saved["text"])


def _subject(offer: dict[str, Any], study: StudyFolder) -> object:
    details = offer["details"]
    if offer["action"] == "download":
        return study.path(details["path"])
    if offer["action"] == "feature":
        return Feature(name=details.pop("name"), scorer="examples", options=details)
    return ProposedModel(model=Model(**details), comparison=offer["comparison"])
