"""What every analysis returns: its numbers and its warnings, saved as JSON."""

import base64
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import singledispatch
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, PrivateAttr

from featureuse._base.errors import InputError
from featureuse.analyses.options import Options
from featureuse.data.names import Names
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Chart, Grid, Pictures
from featureuse.figures.html import as_html

Chosen = TypeVar("Chosen", bound=Options)


def _frame(saved: Any) -> pd.DataFrame:
    return saved if isinstance(saved, pd.DataFrame) else pd.DataFrame(saved["rows"], columns=saved["columns"])


def _rows(frame: pd.DataFrame) -> dict[str, Any]:
    cells = frame.astype(object).where(frame.notna(), None).to_numpy(object).tolist()
    rows = [[cell.item() if isinstance(cell, np.generic) else cell for cell in row] for row in cells]
    return {"columns": list(map(str, frame.columns)), "rows": rows}


def _picture(saved: Any) -> Image.Image:
    if isinstance(saved, str):
        return Image.open(io.BytesIO(base64.urlsafe_b64decode(saved)), formats=["PNG", "JPEG"]).copy()
    return saved if isinstance(saved, Image.Image) else Image.fromarray(saved)


def _encoded(image: Image.Image) -> str:
    image.save(file := io.BytesIO(), "PNG")
    return base64.urlsafe_b64encode(file.getvalue()).decode()


Frame = Annotated[pd.DataFrame, PlainValidator(_frame), PlainSerializer(_rows), Field(default_factory=pd.DataFrame)]
Picture = Annotated[Image.Image, PlainValidator(_picture), PlainSerializer(_encoded)]


class Part(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True, ser_json_inf_nan="constants")


class Shown(Part):
    """An image of the study."""

    id: str
    label: str
    picture: Picture


@dataclass(frozen=True)
class Context:
    """Where a result stands in its study. It is not saved, so that a new name shows at once."""

    model: str
    options: Any
    names: Names
    folder: Path


class Result(Part, Generic[Chosen]):
    """The numbers are its attributes. In a notebook it shows as it does in the dashboard."""

    warnings: list[str] = []
    """What weakens or voids the numbers."""
    _context: Context = PrivateAttr(Context("", None, Names(), Path()))
    _saved_blocks: Sequence[Block] | None = PrivateAttr(None)  # of release 4dd9fc7, which saved drawings

    @property
    def options(self) -> Chosen:
        return self._context.options

    @property
    def model(self) -> str:
        return self._context.model

    @property
    def folder(self) -> Path:
        """Where its files are."""
        return self._context.folder

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Its tables, under the names of their CSV files."""
        found = {name.replace("_", "-"): value for name, value in self if isinstance(value, pd.DataFrame)}
        return {name: frame for name, frame in found.items() if len(frame)}

    @property
    def figures(self) -> dict[str, go.Figure]:
        """Its charts, by title."""
        return {block.title: block.figure for block in drawn(self) if isinstance(block, Chart)}

    def plot(self) -> go.Figure:
        """Its main chart."""
        if not (figures := self.figures):
            raise InputError("This result has no chart. Show the result itself, or read its tables.")
        return next(iter(figures.values()))

    def __repr__(self) -> str:
        return "\n".join(blocks.as_lines(drawn(self)))

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return as_html(drawn(self), charts=False)


@singledispatch
def draw(result: Result[Any], names: Names) -> Iterator[Block]:
    """Each kind of result registers its own drawing, in the file that defines it."""
    raise NotImplementedError(type(result).__name__)


def drawn(result: Result[Any]) -> list[Block]:
    """Its warnings come first, wherever it is shown. Tables that the drawing leaves out can still be downloaded."""
    if result._saved_blocks is not None:
        return list(result._saved_blocks)
    shown = [*map(blocks.warning, result.warnings), *draw(result, result._context.names)]
    named = {block.name for block in shown if isinstance(block, Grid)}
    return shown + [Grid(name, frame, shown=False) for name, frame in result.tables.items() if name not in named]


def gallery(images: Sequence[Shown], names: Names, remarks: Sequence[str] | None = None) -> Pictures:
    captions = [f"{image.id}, {names.label(image.label)}" for image in images]
    if remarks is not None:
        captions = [f"{caption}. {remark}" for caption, remark in zip(captions, remarks, strict=True)]
    return blocks.pictures([image.picture for image in images], captions)
