"""The matrix of verdicts. Cells are bars: they can be clicked, unlike a heatmap's, and stay sharp in an SVG."""

from collections.abc import Mapping
from itertools import groupby, pairwise
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from featureuse.data.names import Names
from featureuse.data.scores import Score
from featureuse.figures.style import BLUE, GREY, LETTER, LINE, ORANGE, PURPLE, color, lines_of, plain, tint
from featureuse.usage.verdicts import NOT_TESTABLE, USED

MARKS = {"positive": ("▲", ORANGE), "negative": ("▼", BLUE), "mixed": ("◆", PURPLE), "by level": ("◆", PURPLE)}
LEGEND = (
    "▲ used: a higher score where the feature is higher. ▼ used: a lower score. ◆ used, by category or in no one "
    "direction. – no evidence. n/a not testable. The number is the strength, from 0 to 1. A framed cell is a driver: "
    "it adds something that the other features do not. Lines set off each family of related features."
)
EDITED = {"confirmed": "✗", "cleared": "✓", "undecided": "?", "not possible": "∅"}
EDITED_LEGEND = (
    "In a corner, what an edit did to the decision: ✗ confirmed, ✓ cleared, ? undecided, ∅ none is possible."
)
NARROWEST, WIDEST, ROW = 41, 120, 27  # pixels, of a cell
FEATURE_LETTERS, SLANTED_LETTERS = 30, 22
SLANT = 0.72  # the height of slanted text, for each pixel of its length


def matrix(
    verdicts: pd.DataFrame,
    names: Names,
    *,
    selected: tuple[str, str] | None = None,
    least_strength: float = 0.0,
    votes: Mapping[tuple[str, str], str] | None = None,
    width: int = 890,
) -> go.Figure:
    """Features by predictions, in the order given. A point's number is its row's position in `verdicts`.

    Used cells weaker than `least_strength` lose their colour. `votes` replaces each cell's text. The figure is wider
    than `width` only if its cells need that: `pages` splits it.
    """
    predictions, features = (list(verdicts[name].unique()) for name in ("prediction", "feature"))
    scores, cells = list(map(Score.of, predictions)), verdicts.to_dict("records")
    keys, looks = (
        [(cell["prediction"], cell["feature"]) for cell in cells],
        [_look(cell, least_strength) for cell in cells],
    )
    drives = [bool(cell.get("driver")) and cell["verdict"] == USED for cell in cells]
    bars = go.Bar(
        orientation="h",
        base=[predictions.index(prediction) - 0.47 for prediction, _ in keys],
        x=[0.94] * len(keys),
        y=[features.index(feature) for _, feature in keys],
        width=0.86,
        text=[(votes or {}).get(key, text) for key, (text, _, _) in zip(keys, looks, strict=True)],
        textposition="inside",
        insidetextanchor="middle",
        constraintext="none",
        textangle=0,
        textfont={"size": 12, "color": [ink for *_, ink in looks], "weight": [700 if on else 400 for on in drives]},
        hovertext=[_hover(cell, names) for cell in cells],
        hoverinfo="text",
        marker={
            "color": [fill for _, fill, _ in looks],
            "line": {
                "width": [3 if key == selected else 1.5 * on for key, on in zip(keys, drives, strict=True)],
                "color": [color(BLUE) if key == selected else "#444" for key in keys],
            },
        },
        unselected={"marker": {"opacity": 1}},
    )

    rows, left = [names.feature(name) for name in features], _left(verdicts, names)
    cell_width = min(WIDEST, max(NARROWEST, (width - left) / len(scores)))
    classes = [names.label(score.target) for score in scores]
    slanted = max(len(word) for name in classes for word in [*name.split(), ""]) * LETTER > cell_width
    letters = SLANTED_LETTERS if slanted else int(cell_width / LETTER)
    reach = [max(map(len, lines_of(name, letters))) * LETTER * SLANT + LINE for name in classes]
    header = max(reach) if slanted else LINE * max(len(lines_of(name, letters)) for name in classes)
    overhang = max(length - (len(scores) - index - 0.5) * cell_width for index, length in enumerate(reach))
    right = 10 + (max(overhang, 0) if slanted else 0)

    figure, start, titles = go.Figure(bars), 0, 0
    for model, columns in groupby(score.model for score in scores):
        count = len(list(columns))
        room = int(count * cell_width / (1.1 * LETTER))
        if model:
            titles = max(titles, len(lines_of(model, room)))
            place = {"x": start + (count - 1) / 2, "y": 1, "yref": "paper", "yshift": header + 8, "yanchor": "bottom"}
            figure.add_annotation(text=f"<b>{plain(model, room)}</b>", showarrow=False, font={"size": 13}, **place)
        if start:
            figure.add_vline(start - 0.5, line={"width": 1, "color": color(GREY, 0.6)})
        start += count
    if marked := [(key, EDITED[cell["edited"]]) for key, cell in zip(keys, cells, strict=True) if cell.get("edited")]:
        figure.add_scatter(
            x=[predictions.index(key[0]) + 0.47 - 4 / cell_width for key, _ in marked],
            y=[features.index(key[1]) - 0.27 for key, _ in marked],
            text=[mark for _, mark in marked],
            mode="text",
            textfont={"size": 9, "color": "#111"},
            hoverinfo="skip",
            showlegend=False,
        )
    families = verdicts.drop_duplicates("feature").get("family", pd.Series()).to_list()
    for row, (above, below) in enumerate(pairwise(families)):
        if above != below:
            figure.add_shape(
                type="line",
                xref="paper",
                x0=0,
                x1=1,
                y0=row + 0.5,
                y1=row + 0.5,
                line={"width": 1, "color": color(GREY)},
            )
    top = header + LINE * titles + 18
    row_height = max(ROW, LINE * max(len(lines_of(name, FEATURE_LETTERS)) for name in rows))
    across = _axis([plain(name, letters) for name in classes], [-0.5, len(scores) - 0.5])
    return figure.update_layout(
        height=round(top + 10 + row_height * len(features)),
        width=round(left + cell_width * len(scores) + right),
        margin={"l": left, "r": round(right), "t": round(top), "b": 10},
        showlegend=False,
        barmode="overlay",
        plot_bgcolor="rgba(0, 0, 0, 0)",
        dragmode=False,
        clickmode="event+select",
        hovermode="closest",
        xaxis=across | {"side": "top", "tickangle": -45 if slanted else 0},
        yaxis=_axis([plain(name, FEATURE_LETTERS) for name in rows], [len(features) - 0.5, -0.5]),
    )


def pages(verdicts: pd.DataFrame, names: Names, width: int) -> list[pd.DataFrame]:
    """As many scores as fit this width, with a model split only if it alone is wider."""
    most = max(1, int((width - _left(verdicts, names) - 40) // NARROWEST))
    found: list[list[str]] = [[]]
    for scores in verdicts.groupby("model", sort=False)["prediction"].unique():
        for start in range(0, len(scores), most):
            part = list(scores[start : start + most])
            if len(found[-1]) + len(part) > most:
                found.append([])
            found[-1] += part
    return [verdicts[verdicts["prediction"].isin(scores)] for scores in found]


def _left(verdicts: pd.DataFrame, names: Names) -> int:
    lines = [line for name in verdicts["feature"].unique() for line in lines_of(names.feature(name), FEATURE_LETTERS)]
    return round(LETTER * max(map(len, lines))) + 20


def _axis(labels: list[str], span: list[float]) -> dict[str, Any]:
    return {
        "type": "linear",
        "tickvals": list(range(len(labels))),
        "ticktext": labels,
        "tickfont": {"size": 13},
        "range": span,
        "fixedrange": True,
        "showgrid": False,
        "zeroline": False,
        "automargin": True,
    }


def _look(cell: Mapping[str, Any], least_strength: float) -> tuple[str, str, str]:
    """Its text, its fill and its text's colour."""
    if cell["verdict"] == NOT_TESTABLE:
        return "n/a", color(GREY, 0.0), color(GREY)
    if cell["verdict"] != USED:
        return "–", color(GREY, 0.12), color(GREY)
    mark, rgb = MARKS[cell["direction"]]
    if cell["strength"] < least_strength:
        return mark, color(GREY, 0.12), color(GREY)
    return f"{mark}{cell['strength']:.2f}", tint(rgb, 0.18 + 0.5 * min(cell["strength"] / 0.6, 1)), "#111"


def _hover(cell: Mapping[str, Any], names: Names) -> str:
    strength = f", strength {cell['strength']:.2f}" if cell["verdict"] == USED else ""
    strength += f"<br>By an edit: {cell['edited']}" if cell.get("edited") else ""
    score = names.label(Score.of(cell["prediction"]).target)
    return f"{plain(score)} and {plain(names.feature(cell['feature']))}<br><b>{cell['verdict']}</b>{strength}"
