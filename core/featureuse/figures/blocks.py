"""What an analysis shows, in a form that is saved as JSON and that the dashboard, the report and the CLI all read."""

import io
import json
from collections.abc import Iterable
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, field_validator

from featureuse._base.arrays import Pixels
from featureuse.figures.style import plain

TRACES = ("scatter", "scattergl", "box", "bar", "heatmap")


class _Block(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class Text(_Block):
    kind: Literal["finding", "note", "warning", "heading"]
    text: str


class Table(_Block):
    kind: Literal["table"] = "table"
    name: str = Field(pattern=r"^[\w-]+$")
    columns: list[str]
    rows: list[list[Any]]
    shown: bool = True  # a row per sample is only for download

    @property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows, columns=self.columns)


class Chart(_Block):
    """A point's `customdata` is the id of its sample."""

    kind: Literal["chart"] = "chart"
    title: str
    figure: dict[str, Any]

    @field_validator("figure")
    @classmethod
    def _loads_nothing(cls, figure: dict[str, Any]) -> dict[str, Any]:
        """Someone else's study must not make the browser fetch pictures or maps."""
        traces = [trace for trace in figure.get("data", []) if trace.get("type") in TRACES]
        layout = {key: value for key, value in figure.get("layout", {}).items() if key not in ("images", "template")}
        return {"data": traces, "layout": layout}


class Pictures(_Block):
    kind: Literal["pictures"] = "pictures"
    files: list[bytes]
    captions: list[str]
    across: int = 6
    private: bool = True  # they show the study's images


class Offer(_Block):
    """A next step, which the dashboard shows as a button."""

    kind: Literal["offer"] = "offer"
    action: Literal["feature", "model", "download"]
    label: str
    details: dict[str, Any]
    comparison: dict[str, str] | None = None  # of a model: the options for comparing it with its original
    proposed: bool = False


Block = Annotated[Text | Table | Chart | Pictures | Offer, Field(discriminator="kind")]


def finding(text: str) -> Text:
    return Text(kind="finding", text=text)


def note(text: str) -> Text:
    return Text(kind="note", text=text)


def warning(text: str) -> Text:
    return Text(kind="warning", text=text)


def heading(text: str) -> Text:
    return Text(kind="heading", text=text)


def table(name: str, frame: pd.DataFrame, *, shown: bool = True) -> Table:
    rows = frame.astype(object).where(frame.notna(), None).map(_native).to_numpy(object).tolist()
    return Table(name=name, columns=list(map(str, frame.columns)), rows=rows, shown=shown)


def _native(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def chart(title: str, figure: go.Figure) -> Chart:
    if title:
        figure.update_layout(title={"text": plain(title, 120), "font": {"size": 15}}, margin={"t": 45})
    return Chart(title=title, figure=json.loads(figure.to_json()))


def pictures(
    images: Iterable[Pixels | Image.Image], captions: Iterable[str], across: int = 6, private: bool = True
) -> Pictures:
    files = []
    for one in images:
        image = one if isinstance(one, Image.Image) else Image.fromarray(one)
        if (factor := 128 // max(image.size)) > 1:  # a browser would blur the pixels of a small one
            image = image.resize((image.width * factor, image.height * factor), Image.Resampling.NEAREST)
        image.save(file := io.BytesIO(), "JPEG", quality=90, subsampling=0)
        files.append(file.getvalue())
    return Pictures(files=files, captions=list(captions), across=across, private=private)


def as_lines(blocks: Iterable[Block]) -> list[str]:
    """For a terminal."""
    lines = []
    for block in blocks:
        if isinstance(block, Text) and block.kind != "note":
            lines.append("Warning: " * (block.kind == "warning") + block.text)
        elif isinstance(block, Table) and block.shown:
            lines.append(block.frame.to_string(index=False, na_rep="", float_format="{:.3g}".format))
    return lines
