"""Colours that colour-blind readers can tell apart on light and dark backgrounds, and safe labels."""

import html
import textwrap

ORANGE, BLUE, PURPLE, GREY = (213, 94, 0), (0, 114, 178), (150, 80, 160), (128, 128, 128)
CONFIG = {"displayModeBar": False, "showSendToCloud": False}
# Outside the dashboard, where Streamlit's theme supplies these.
_AXIS = {"automargin": True, "zeroline": False, "gridcolor": "#e6e6e6", "title": {"standoff": 8}}
TEMPLATE = {"layout": {"xaxis": _AXIS, "yaxis": _AXIS, "font": {"family": "Arial, Helvetica, sans-serif"}}}
LETTER, LINE = 7.4, 17  # pixels, of text at 13 points: room enough in the fonts that browsers substitute
MOST_LINES = 8


def color(rgb: tuple[int, int, int], opacity: float = 1.0) -> str:
    return f"rgba({rgb[0]}, {rgb[1]}, {rgb[2]}, {opacity:.2f})"


def tint(rgb: tuple[int, int, int], amount: float) -> str:
    """Mixed with white, so that dark text can be read on it in either theme."""
    red, green, blue = (round(255 - amount * (255 - channel)) for channel in rgb)
    return color((red, green, blue))


def lines_of(text: object, width: int) -> list[str]:
    if len(words := str(text)) <= width and words.isprintable() and words == words.strip():
        return [words]  # wrapping takes most of the time of a figure with a label on each point
    return textwrap.wrap(words, max(width, 4), max_lines=MOST_LINES, placeholder="…") or [""]


def plain(text: object, width: int = 40) -> str:
    """Users' text, in lines of this many letters, with nothing left for Plotly to read as markup."""
    return "<br>".join(html.escape(line, quote=False).replace("$", "&#36;") for line in lines_of(text, width))
