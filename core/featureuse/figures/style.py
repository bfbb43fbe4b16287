"""Colours that colour-blind readers can tell apart on light and dark backgrounds, and safe labels."""

import html

ORANGE, BLUE, PURPLE, GREY = (213, 94, 0), (0, 114, 178), (150, 80, 160), (128, 128, 128)
CONFIG = {"displayModeBar": False, "showSendToCloud": False}


def color(rgb: tuple[int, int, int], opacity: float = 1.0) -> str:
    return f"rgba({rgb[0]}, {rgb[1]}, {rgb[2]}, {opacity:.2f})"


def tint(rgb: tuple[int, int, int], amount: float) -> str:
    """Mixed with white, so that dark text can be read on it in either theme."""
    red, green, blue = (round(255 - amount * (255 - channel)) for channel in rgb)
    return color((red, green, blue))


def plain(text: object, most: int = 40) -> str:
    """Users' text, shortened, with nothing left for Plotly to read as markup."""
    text = str(text)
    text = text if len(text) <= most else text[: most - 1] + "…"
    return html.escape(text, quote=False).replace("$", "&#36;")
