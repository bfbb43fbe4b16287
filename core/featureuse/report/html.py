"""A report as one HTML file that loads nothing."""

import json
from html import escape

from plotly.offline import get_plotlyjs

from featureuse.answer.summary import summaries
from featureuse.figures.html import as_html
from featureuse.figures.style import CONFIG, TEMPLATE
from featureuse.report.content import Sections, finished
from featureuse.report.sheet import sheet
from featureuse.storage.folder import SETTINGS_FILE
from featureuse.study.snapshot import Snapshot

A4_PIXELS = 1015  # 297 mm less the margins, and a line to spare
POLICY = "default-src 'none'; img-src data: blob:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white; max-width: 700px; margin: 2em auto; }
h2 { border-bottom: 1px solid #ccc; margin-top: 2em; } h2, h3 { break-after: avoid; }
.note { color: #555; font-size: 13px; } .warning { border-left: 4px solid #d55e00; padding-left: 10px; }
table { border-collapse: collapse; font-size: 13px; margin: 1em 0; } th { text-align: left; }
th, td { border-bottom: 1px solid #ddd; padding: 3px 10px; overflow-wrap: break-word; max-width: 360px; }
figure { font-size: 11px; }
.chart, .pictures, tr { break-inside: avoid; } pre { font-size: 11px; white-space: pre-wrap; }
.sheet { font-size: 11.5px; line-height: 1.35; margin-bottom: 4em; }
.sheet + section, .sheet + h1 { break-before: page; }
.sheet h2 { font-size: 19px; margin: 0; } .sheet p { margin: 4px 0; } .sheet .note { font-size: 10px; }
.sheet table { font-size: 10.5px; margin: 4px 0; width: 100%; } .sheet th, .sheet td { padding: 2px 5px; }
.outcome { font-size: 13px; border: 2px solid #1a1a1a; padding: 6px 9px; }
dl { display: grid; grid-template-columns: 115px minmax(0, 1fr); gap: 4px 10px; margin: 7px 0; }
dt { font-weight: bold; } dd { margin: 0; white-space: pre-line; overflow-wrap: break-word; }
.signing { display: flex; gap: 20px; margin: 38px 0 8px; } .signing span { flex: 1; border-top: 1px solid #1a1a1a; }
@page { size: A4; margin: 12mm; } @media print { body { margin: 0 auto; } nav { display: none; } .sheet { margin: 0; } }
"""
DRAW = f"""
const template = {json.dumps(TEMPLATE)};
for (const place of document.querySelectorAll(".chart")) {{
  const figure = JSON.parse(place.dataset.figure);
  const layout = {{ ...figure.layout, template, width: Math.min(figure.layout.width || 700, 700) }};
  Plotly.newPlot(place, figure.data, layout, {json.dumps(CONFIG)});
}}
// Long words of the user's make the type smaller, down to what can still be read. Nothing is ever cut.
for (const sheet of document.querySelectorAll(".sheet")) {{
  for (let size = 11.25; sheet.offsetHeight > {A4_PIXELS} && size >= 8; size -= 0.25)
    sheet.style.fontSize = size + "px";
}}
"""


def page(state: Snapshot, found: Sections, images: bool) -> bytes:
    """The pages to sign, and then the sections, if any. Images of the study's samples go in only with `images`."""
    name = escape(state.settings.name)
    body = "".join(map(sheet, summaries(results))) if (results := finished(state)) else ""
    if found:
        links = " · ".join(f'<a href="#s{number}">{escape(title)}</a>' for number, title in enumerate(found))
        body += f'<h1>{name}</h1><p class="note">An audit with FeatureUse.</p><nav class="note">{links}</nav>'
        for number, (title, blocks) in enumerate(found.items()):
            body += f'<h2 id="s{number}">{escape(title)}</h2>{as_html(blocks, images=images)}'
        settings = escape((state.study.folder / SETTINGS_FILE).read_text(encoding="utf-8-sig"))
        body += f"<h3>{SETTINGS_FILE}</h3><pre>{settings}</pre>"
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" '
        f'content="{POLICY}"><title>{name}</title><style>{STYLE}</style></head><body>{body}'
        f"<script>{get_plotlyjs()}</script><script>{DRAW}</script></body></html>"
    ).encode()
