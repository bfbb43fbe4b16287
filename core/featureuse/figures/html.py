"""Blocks as HTML that loads nothing, for the report and for notebooks."""

import base64
import json
from collections.abc import Iterable
from html import escape

import pandas as pd

from featureuse.figures.blocks import Block, Chart, Grid, Pictures, Text, jpeg


def as_html(blocks: Iterable[Block], *, images: bool = True, charts: bool = True) -> str:
    """A chart is an element that holds its figure, for the page's script to draw."""
    kept = (block for block in blocks if images or not (isinstance(block, Pictures | Chart) and block.private))
    return "".join(_element(block) for block in kept if charts or not isinstance(block, Chart))


def _element(block: Block) -> str:
    match block:
        case Text(kind="heading"):
            return f"<h3>{escape(block.text)}</h3>"
        case Text(kind="warning"):
            return f'<p class="warning"><b>Warning.</b> {escape(block.text)}</p>'
        case Text():
            return f'<p class="{block.kind}">{escape(block.text)}</p>'
        case Grid(shown=True):
            return block.frame.map(_cell).to_html(index=False, border=0, justify="left")
        case Chart():
            figure = json.loads(block.figure.to_json())
            figure["layout"].pop("template", None)
            for trace in figure["data"]:
                trace.pop("customdata", None)  # the samples' ids, which only the dashboard needs
            content = escape(json.dumps(figure))
            return f'<div class="chart" role="img" aria-label="{escape(block.title)}" data-figure="{content}"></div>'
        case Pictures():
            figures = "".join(
                f'<figure style="margin: 0"><img alt="" style="width: 100%" src="{data_url(jpeg(image))}">'
                f"<figcaption>{escape(caption)}</figcaption></figure>"
                for image, caption in zip(block.images, block.captions, strict=False)
            )
            layout = f"display: grid; gap: 6px; grid-template-columns: repeat({block.across}, minmax(0, 1fr))"
            return f'<div class="pictures" style="{layout}">{figures}</div>'
    return ""


def data_url(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _cell(value: object) -> str:
    if isinstance(value, float) and not pd.isna(value):
        return f"{value:,.0f}" if abs(value) >= 1000 or value.is_integer() else f"{value:.3f}"
    return "" if pd.isna(value) else str(value)
