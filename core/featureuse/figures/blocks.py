"""The pieces that a result is drawn as. The dashboard, the report, notebooks and the CLI each show these."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd
import plotly.graph_objects as go
from PIL import Image

from featureuse._base.arrays import Pixels
from featureuse.figures.style import plain

SMALLEST_PICTURE = 128  # pixels; a browser would blur a smaller one


@dataclass(frozen=True)
class Text:
    kind: Literal["finding", "note", "warning", "heading"]
    text: str


@dataclass(frozen=True, eq=False)
class Grid:
    """A table. One with a row per sample is not shown, and only there to download."""

    name: str
    frame: pd.DataFrame
    shown: bool = True
    of_sentences: bool = False  # a terminal prints its rows as a list


@dataclass(frozen=True, eq=False)
class Chart:
    """A point's `customdata` is the id of its sample."""

    title: str
    figure: go.Figure
    private: bool = False  # it shows the study's images


@dataclass(frozen=True, eq=False)
class Pictures:
    images: Sequence[Image.Image]
    captions: Sequence[str]
    across: int = 6
    private: bool = True  # they show the study's images


@dataclass(frozen=True, eq=False)
class Offer:
    """A next step, which the dashboard shows as a button: a model or a feature to add, or a path to download."""

    label: str
    subject: object
    primary: bool = False
    file: str = ""  # what a download is called, if not after its path


Block = Text | Grid | Chart | Pictures | Offer


def finding(text: str) -> Text:
    return Text("finding", text)


def note(text: str) -> Text:
    return Text("note", text)


def warning(text: str) -> Text:
    return Text("warning", text)


def heading(text: str) -> Text:
    return Text("heading", text)


def chart(title: str, figure: go.Figure) -> Chart:
    """With the title drawn above the figure."""
    text = plain(title, 80)
    figure.update_layout(title={"text": text, "font": {"size": 15}}, margin={"t": 45 + 20 * text.count("<br>")})
    return Chart(title, figure)


def pictures(
    images: Iterable[Pixels | Image.Image], captions: Iterable[str] | None = None, across: int = 6, private: bool = True
) -> Pictures:
    shown = [image if isinstance(image, Image.Image) else Image.fromarray(image) for image in images]
    return Pictures(shown, [""] * len(shown) if captions is None else list(captions), across, private)


def jpeg(image: Image.Image) -> bytes:
    if (factor := SMALLEST_PICTURE // max(image.size)) > 1:
        image = image.resize((image.width * factor, image.height * factor), Image.Resampling.NEAREST)
    image.convert("RGB").save(file := io.BytesIO(), "JPEG", quality=90, subsampling=0)
    return file.getvalue()


def as_lines(blocks: Iterable[Block]) -> list[str]:
    """For a terminal."""
    lines = []
    for block in blocks:
        if isinstance(block, Text) and block.kind != "note":
            lines.append(f"Warning: {block.text}" if block.kind == "warning" else block.text)
        elif isinstance(block, Grid) and block.of_sentences:
            lines += [f"- {name}: {' '.join(rest)}".strip() for name, *rest in block.frame.to_numpy()]
        elif isinstance(block, Grid) and block.shown:
            lines.append(block.frame.to_string(index=False, na_rep="", float_format="{:.3g}".format))
    return lines
