"""Charts as SVG and PNG files. Kaleido draws them in the Chrome, Chromium or Edge of this computer."""

import re
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import plotly.graph_objects as go

from featureuse._base.errors import InputError
from featureuse.figures.style import TEMPLATE

FORMATS = ("svg", "png")
WIDTH, HEIGHT = 800, 450  # of a figure that leaves them to its page
PNG_WIDTH = 2400  # at least: 300 dots an inch across a page
NO_BROWSER = "Saving a chart needs Chrome, Chromium or Edge. Install one of them, or run: plotly_get_chrome"


@cache
def can_export() -> bool:
    from choreographer.browsers import Chromium

    return Chromium.find_browser(skip_local=False) is not None


def write_figures(
    figures: Iterable[tuple[str, go.Figure]], folder: Path, formats: Iterable[str] = FORMATS
) -> list[Path]:
    """Numbered, and named after their titles."""
    import kaleido

    if not can_export():
        raise InputError(NO_BROWSER)
    folder.mkdir(parents=True, exist_ok=True)
    orders = []
    for number, (title, figure) in enumerate(figures, 1):
        figure = go.Figure(figure).update_layout(template=TEMPLATE)
        size = {"width": figure.layout.width or WIDTH, "height": figure.layout.height or HEIGHT}
        for kind in formats:
            scale = max(3, PNG_WIDTH / size["width"]) if kind == "png" else 1
            path = folder / f"{number:02d}-{file_name(title)}.{kind}"
            orders.append({"fig": figure, "path": path, "opts": {"format": kind, "scale": scale, **size}})
    if orders:
        try:
            kaleido.write_fig_from_object_sync(orders, kopts={"mathjax": False}, cancel_on_error=True)
        except Exception as error:  # each layer down to the browser has errors of its own
            cause = f"The browser could not draw the charts ({type(error).__name__})."
            raise InputError(f"{cause} {NO_BROWSER}") from error
    return [order["path"] for order in orders]


def figure_bytes(figure: go.Figure, kind: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        return write_figures([("", figure)], Path(folder), [kind])[0].read_bytes()


def file_name(title: str) -> str:
    return re.sub(r"\W+", "-", title.lower()).strip("-")[:80] or "chart"
