"""A report as one HTML file that loads nothing."""

import base64
import json
from html import escape

import pandas as pd
from plotly.offline import get_plotlyjs

from featureuse.figures.blocks import Block, Chart, Pictures, Table, Text
from featureuse.figures.style import CONFIG
from featureuse.report.content import sections
from featureuse.study.folder import SETTINGS_FILE
from featureuse.study.snapshot import Snapshot

POLICY = "default-src 'none'; img-src data: blob:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white; max-width: 700px; margin: 2em auto; }
h2 { border-bottom: 1px solid #ccc; margin-top: 2em; } h2, h3 { break-after: avoid; }
.note { color: #555; font-size: 13px; } .warning { border-left: 4px solid #d55e00; padding-left: 10px; }
table { border-collapse: collapse; font-size: 13px; margin: 1em 0; } th { text-align: left; }
th, td { border-bottom: 1px solid #ddd; padding: 3px 10px; overflow-wrap: break-word; max-width: 360px; }
.pictures { display: grid; gap: 6px; } figure { margin: 0; font-size: 11px; } img { width: 100%; }
.chart, .pictures, tr { break-inside: avoid; } pre { font-size: 11px; white-space: pre-wrap; }
@page { margin: 12mm; } @media print { body { margin: 0 auto; } nav { display: none; } }
"""
# In the dashboard, Streamlit's theme supplies these.
AXIS = {"automargin": True, "zeroline": False, "gridcolor": "#e6e6e6", "title": {"standoff": 8}}
TEMPLATE = {"layout": {"xaxis": AXIS, "yaxis": AXIS, "font": {"family": "system-ui, sans-serif"}}}
DRAW = f"""
const template = {json.dumps(TEMPLATE)};
for (const place of document.querySelectorAll(".chart")) {{
  const figure = JSON.parse(place.dataset.figure);
  const layout = {{ ...figure.layout, template, width: Math.min(figure.layout.width || 700, 700) }};
  Plotly.newPlot(place, figure.data, layout, {json.dumps(CONFIG)});
}}
"""


def report(state: Snapshot, *, images: bool = False) -> bytes:
    """Images of the study's samples go in only with `images`."""
    found, name = sections(state, images), escape(state.settings.name)
    links = " · ".join(f'<a href="#s{number}">{escape(title)}</a>' for number, title in enumerate(found))
    body = "".join(
        f'<h2 id="s{number}">{escape(title)}</h2>' + "".join(_block(block, images) for block in blocks)
        for number, (title, blocks) in enumerate(found.items())
    )
    settings = escape((state.study.folder / SETTINGS_FILE).read_text(encoding="utf-8-sig"))
    page = (
        '<!doctype html><html lang="en"><head><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" '
        f'content="{POLICY}">'
        f"<title>{name}</title><style>{STYLE}</style></head><body><h1>{name}</h1>"
        '<p class="note">An audit with FeatureUse: does this model use this feature?</p><nav '
        f'class="note">{links}</nav>{body}'
        f"<h3>{SETTINGS_FILE}</h3><pre>{settings}</pre><script>{get_plotlyjs()}</script><script>{DRAW}</script></body></html>"
    )
    return page.encode()


def _block(block: Block, images: bool) -> str:
    match block:
        case Text(kind="heading"):
            return f"<h3>{escape(block.text)}</h3>"
        case Text():
            return f'<p class="{block.kind}">{escape(block.text)}</p>'
        case Table(shown=True):
            return block.frame.map(_cell).to_html(index=False, border=0, justify="left")
        case Chart():
            # Without the samples' ids, which the dashboard needs to find their images.
            traces = [{key: one for key, one in trace.items() if key != "customdata"} for trace in block.figure["data"]]
            figure = escape(json.dumps({"data": traces, "layout": block.figure["layout"]}))
            return (
                f'<div class="chart" role="img" aria-label="{escape(block.title or "Chart")}" '
                f'data-figure="{figure}"></div>'
            )
        case Pictures() if images or not block.private:
            figures = "".join(
                '<figure><img alt="" '
                f'src="data:image/jpeg;base64,{base64.b64encode(file).decode()}"><figcaption>{escape(caption)}</figcaption></figure>'
                for file, caption in zip(block.files, block.captions, strict=False)
            )
            return f'<div class="pictures" style="grid-template-columns: repeat({block.across}, 1fr)">{figures}</div>'
    return ""


def _cell(value: object) -> str:
    if isinstance(value, float) and not pd.isna(value):
        return f"{value:,.0f}" if abs(value) >= 1000 or value.is_integer() else f"{value:.3f}"
    return "" if pd.isna(value) else str(value)
