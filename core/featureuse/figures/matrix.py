"""The matrix of verdicts. Cells are markers, because a click on a heatmap selects nothing."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from featureuse.figures.style import BLUE, GREY, ORANGE, PURPLE, color, plain, tint
from featureuse.usage.verdicts import NOT_TESTABLE, USED

MARKS = {"positive": ("▲", ORANGE), "negative": ("▼", BLUE), "mixed": ("◆", PURPLE), "by level": ("◆", PURPLE)}
ROW_HEIGHT, LARGEST_CELL, SMALLEST_CELL, LABEL_WIDTH = 54, 50, 24, 170


def matrix(
    verdicts: pd.DataFrame,
    *,
    selected: tuple[str, str] | None = None,
    least_strength: float = 0.0,
    ticks: Mapping[tuple[str, str], str] | None = None,
    width: int = 960,
) -> go.Figure:
    """Features by predictions, in the order given. A point's number is its row's position in `verdicts`.

    Used cells weaker than `least_strength` lose their colour. `ticks` replaces each cell's text.
    """
    predictions, features = (list(verdicts[name].unique()) for name in ("prediction", "feature"))
    titles = dict(zip(verdicts["feature"], verdicts.get("title", verdicts["feature"]), strict=True))
    size = min(LARGEST_CELL, max(SMALLEST_CELL, (width - LABEL_WIDTH) // len(predictions) - 3))
    cells = verdicts.to_dict("records")
    looks = [_look(cell, least_strength, size >= 36) for cell in cells]
    keys = [(cell["prediction"], cell["feature"]) for cell in cells]
    inks = ["#111" if cell["verdict"] == USED and cell["strength"] >= least_strength else color(GREY) for cell in cells]
    points = go.Scatter(
        x=[predictions.index(prediction) for prediction, _ in keys],
        y=[features.index(feature) for _, feature in keys],
        mode="markers+text",
        text=[(ticks or {}).get(key, text) for key, (text, _) in zip(keys, looks, strict=True)],
        textfont={"size": 13, "color": inks},
        hovertext=[_hover(cell, titles[cell["feature"]]) for cell in cells],
        hoverinfo="text",
        marker={
            "symbol": "square",
            "size": size,
            "color": [fill for _, fill in looks],
            "line": {"width": [4 if key == selected else 0 for key in keys], "color": color(GREY)},
        },
        unselected={"marker": {"opacity": 1}},
    )
    classes = [plain(str(name).rpartition(":")[2], 18) for name in predictions]
    name_width = 8 * max(map(len, classes))
    slanted = name_width > (width - LABEL_WIDTH) / len(predictions)
    roomy_width = LABEL_WIDTH + max(110, name_width) * len(predictions)
    top = 30 + (6 * max(map(len, classes)) if slanted else 22)
    figure = go.Figure(points)
    figure.update_layout(
        height=top + 10 + min(ROW_HEIGHT, size + 4) * len(features),
        width=min(roomy_width, max(width, LABEL_WIDTH + (size + 3) * len(predictions))),
        margin={"l": LABEL_WIDTH, "r": 10, "t": top, "b": 10},
        dragmode=False,
        clickmode="event+select",
        hovermode="closest",
        xaxis=_axis(classes, [-0.5, len(predictions) - 0.5]) | {"side": "top", "tickangle": -45 if slanted else 0},
        yaxis=_axis([plain(titles[name], 24) for name in features], [len(features) - 0.5, -0.5]),
    )
    start = 0
    for model, own in groupby(str(name).rpartition(":")[0] for name in predictions):
        count = len(list(own))
        text = f"<b>{plain(model)}</b>"
        figure.add_annotation(
            x=start + (count - 1) / 2, y=1, yref="paper", yshift=top - 4, yanchor="top", text=text, showarrow=False
        )
        if start:
            figure.add_vline(start - 0.5, line={"width": 1, "color": color(GREY, 0.6)})
        start += count
    return figure


def _axis(labels: list[str], span: list[float]) -> dict[str, Any]:
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": labels,
        "tickfont": {"size": 13},
        "range": span,
        "fixedrange": True,
        "showgrid": False,
        "zeroline": False,
        "automargin": False,
    }


def _look(cell: Mapping[str, Any], least_strength: float, roomy: bool) -> tuple[str, str]:
    if cell["verdict"] == NOT_TESTABLE:
        return "n/a", color(GREY, 0.0)
    if cell["verdict"] != USED:
        return "–", color(GREY, 0.12)
    mark, rgb = MARKS[cell["direction"]]
    text = f"{mark}<br>{cell['strength']:.2f}" if roomy else mark
    if cell["strength"] < least_strength:
        return mark, color(GREY, 0.12)
    return text, tint(rgb, 0.18 + 0.5 * min(cell["strength"] / 0.6, 1))


def _hover(cell: Mapping[str, Any], title: str) -> str:
    strength = f", strength {cell['strength']:.2f}" if cell["verdict"] == USED else ""
    return f"{plain(cell['prediction'])} and {plain(title)}<br><b>{cell['verdict']}</b>{strength}"
