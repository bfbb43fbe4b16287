"""Curves, dots and bars from a table's columns. Each series has its own marker as well as its own colour."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from featureuse.figures.style import BLUE, GREY, ORANGE, PURPLE, color, plain

COLORS = (BLUE, ORANGE, (0, 158, 115), PURPLE, (230, 159, 0), (86, 180, 233), GREY)
PATTERNS = ("", "/", ".", "x")
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "star", "triangle-down", "cross")


def _series(frame: pd.DataFrame, by: str | None) -> Iterator[tuple[str, pd.DataFrame, str, str]]:
    parts = frame.groupby(by, sort=False) if by else [("", frame)]
    for (name, part), rgb, symbol in zip(parts, cycle(COLORS), cycle(SYMBOLS)):
        yield plain(name), part, color(rgb), symbol


def _values(column: pd.Series) -> list[Any]:
    return column.to_list() if pd.api.types.is_numeric_dtype(column) else [plain(one) for one in column]


def errors(part: pd.DataFrame, y: str) -> dict[str, Any] | None:
    if "low" not in part:
        return None
    return {
        "array": (part["high"] - part[y]).to_list(),
        "arrayminus": (part[y] - part["low"]).to_list(),
        "thickness": 1,
    }


def _finished(figure: go.Figure, x: str, y: str, by: str | None, levels: dict[str, float] | None) -> go.Figure:
    for name, level in (levels or {}).items():
        figure.add_hline(level, line={"dash": "dot", "color": color(GREY)}, annotation_text=plain(name))
    return figure.update_layout(
        height=340,
        margin={"t": 10, "b": 10, "l": 10, "r": 10},
        xaxis={"title": {"text": plain(x, 70)}, "automargin": True},
        yaxis={"title": {"text": plain(y, 45)}, "automargin": True},
        showlegend=bool(by),
    )


def curves(
    frame: pd.DataFrame,
    x: str,
    y: str,
    by: str | None = None,
    *,
    joined: bool = True,
    log_x: bool = False,
    levels: dict[str, float] | None = None,
) -> go.Figure:
    """The columns `low` and `high` become error bars, and `id` what a click returns. `levels` are dotted lines."""
    figure = go.Figure()
    for name, part, shade, symbol in _series(frame, by):
        figure.add_scatter(
            x=_values(part[x]),
            y=part[y].to_list(),
            name=name,
            mode="markers" if not joined else "lines+markers" if len(part) < 40 else "lines",
            marker={"color": shade, "symbol": symbol, "size": 8 if len(part) < 100 else 6},
            error_y=errors(part, y),
            customdata=part["id"].to_list() if "id" in part else None,
        )
    kind = "log" if log_x else "linear" if pd.api.types.is_numeric_dtype(frame[x]) else "category"
    return _finished(figure, x, y, by, levels).update_xaxes(type=kind)


def intervals(frame: pd.DataFrame, y: str, x: str, title: str) -> go.Figure:
    """A dot and its interval, from `low` to `high`, for each row."""
    figure = go.Figure()
    dots = {"mode": "markers", "marker": {"color": color(BLUE), "size": 9}}
    figure.add_scatter(x=frame[x].to_list(), y=_values(frame[y]), error_x=errors(frame, x), **dots)
    figure.add_vline(0, line={"dash": "dot", "color": color(GREY)})
    figure = _finished(figure, title, "", None, None).update_layout(height=130 + 26 * len(frame))
    return figure.update_yaxes(type="category", autorange="reversed", dtick=1)


def bars(
    frame: pd.DataFrame, x: str, y: str, by: str | None = None, *, levels: dict[str, float] | None = None
) -> go.Figure:
    figure = go.Figure()
    for (name, part, shade, _), pattern in zip(_series(frame, by), cycle(PATTERNS)):
        marker = {"color": shade, "pattern": {"shape": pattern}}
        figure.add_bar(x=_values(part[x]), y=part[y].to_list(), name=name, marker=marker, error_y=errors(part, y))
    return _finished(figure, x, y, by, levels).update_xaxes(type="category")
