"""A report as one HTML file that loads nothing."""

import json
from html import escape

from plotly.offline import get_plotlyjs

from featureuse.figures.html import as_html
from featureuse.figures.style import CONFIG, TEMPLATE
from featureuse.report.content import Sections
from featureuse.storage.folder import SETTINGS_FILE, StudyFolder

POLICY = "default-src 'none'; img-src data: blob:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white; max-width: 700px; margin: 2em auto; }
h2 { border-bottom: 1px solid #ccc; margin-top: 2em; } h2, h3 { break-after: avoid; }
.note { color: #555; font-size: 13px; } .warning { border-left: 4px solid #d55e00; padding-left: 10px; }
table { border-collapse: collapse; font-size: 13px; margin: 1em 0; } th { text-align: left; }
th, td { border-bottom: 1px solid #ddd; padding: 3px 10px; overflow-wrap: break-word; max-width: 360px; }
figure { font-size: 11px; }
.chart, .pictures, tr { break-inside: avoid; } pre { font-size: 11px; white-space: pre-wrap; }
@page { margin: 12mm; } @media print { body { margin: 0 auto; } nav { display: none; } }
"""
DRAW = f"""
const template = {json.dumps(TEMPLATE)};
for (const place of document.querySelectorAll(".chart")) {{
  const figure = JSON.parse(place.dataset.figure);
  const layout = {{ ...figure.layout, template, width: Math.min(figure.layout.width || 700, 700) }};
  Plotly.newPlot(place, figure.data, layout, {json.dumps(CONFIG)});
}}
"""


def page(study: StudyFolder, found: Sections, images: bool) -> bytes:
    """Images of the study's samples go in only with `images`."""
    name = escape(study.settings().name)
    links = " · ".join(f'<a href="#s{number}">{escape(title)}</a>' for number, title in enumerate(found))
    body = "".join(
        f'<h2 id="s{number}">{escape(title)}</h2>' + as_html(blocks, images=images)
        for number, (title, blocks) in enumerate(found.items())
    )
    settings = escape((study.folder / SETTINGS_FILE).read_text(encoding="utf-8-sig"))
    page = (
        '<!doctype html><html lang="en"><head><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" '
        f'content="{POLICY}">'
        f"<title>{name}</title><style>{STYLE}</style></head><body><h1>{name}</h1>"
        '<p class="note">An audit with FeatureUse: does this model use this feature?</p><nav '
        f'class="note">{links}</nav>{body}'
        f"<h3>{SETTINGS_FILE}</h3><pre>{settings}</pre><script>{get_plotlyjs()}</script><script>{DRAW}</script></body></html>"
    )
    return page.encode()
