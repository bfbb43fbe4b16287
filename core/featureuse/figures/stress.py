"""The second matrix, of edits by models, and one edit's curve."""

import pandas as pd
import plotly.graph_objects as go

from featureuse.evaluation.criteria import UNDECIDED
from featureuse.evaluation.stopping import BEYOND, WITHIN
from featureuse.explain.edits import EDITS
from featureuse.figures import charts
from featureuse.figures.style import BLUE, GREY, LETTER, ORANGE, color, lines_of, plain, tint
from featureuse.usage.sentences import Row

MARKS = {BEYOND: "✗", UNDECIDED: "?", WITHIN: "✓"}
CELL, NAME_LETTERS = 135, 36  # pixels, and letters


def edit_matrix(edits: pd.DataFrame, row: int = 25) -> go.Figure:
    """From a row per model and edit, the worst first. A point's `customdata` is its model, edit and `how`."""
    edits = pd.concat([edits[edits["role"] != "harmless"], edits[edits["role"] == "harmless"]])
    titles, models, cells = list(edits["title"].unique()), sorted(edits["model"].unique()), edits.to_dict("records")
    figure = go.Figure(
        go.Bar(
            orientation="h",
            base=[models.index(cell["model"]) - 0.48 for cell in cells],
            x=[0.96] * len(cells),
            y=[titles.index(cell["title"]) for cell in cells],
            width=0.88,
            text=[_text(cell) for cell in cells],
            textposition="inside",
            insidetextanchor="middle",
            constraintext="none",
            textfont={
                "size": 12,
                "color": [color(GREY) if cell["evidence"] == UNDECIDED else "#111" for cell in cells],
            },
            marker={"color": [_fill(cell) for cell in cells]},
            customdata=[[cell["model"], cell["edit"], cell["how"]] for cell in cells],
            hovertext=[plain(f"{cell['title']}. {cell['size']}", 60) for cell in cells],
            hoverinfo="text",
            unselected={"marker": {"opacity": 1}},
        )
    )
    axis = {"type": "linear", "fixedrange": True, "showgrid": False, "zeroline": False, "automargin": True}
    left = round(LETTER * min(max(map(len, titles)), NAME_LETTERS)) + 10
    top = 8 + 16 * max(len(lines_of(model, int(CELL / LETTER))) for model in models)
    return figure.update_layout(
        height=top + 4 + row * len(titles),
        width=left + CELL * len(models),
        margin={"l": left, "r": 0, "t": top, "b": 4},
        barmode="overlay",
        plot_bgcolor="rgba(0, 0, 0, 0)",
        dragmode=False,
        clickmode="event+select",
        xaxis=axis
        | {
            "side": "top",
            "tickvals": list(range(len(models))),
            "ticktext": [plain(model, int(CELL / LETTER)) for model in models],
            "range": [-0.5, len(models) - 0.5],
            "tickangle": 0,
        },
        yaxis=axis
        | {
            "tickvals": list(range(len(titles))),
            "ticktext": [plain(title, NAME_LETTERS) for title in titles],
            "range": [len(titles) - 0.5, -0.5],
        },
    )


def _text(cell: Row) -> str:
    if not cell["images"]:
        return "not possible"
    return f"{MARKS[cell['evidence']]} {round(100 * cell['change']):+d} {cell['measure']}".replace("-", "−")


def _fill(cell: Row) -> str:
    if cell["evidence"] == UNDECIDED:
        return color(GREY, 0.12)
    if cell["evidence"] == WITHIN:
        return tint(BLUE, 0.2)
    return (
        tint(GREY, 0.4)
        if cell["role"] in ("harmless", "wanted", "excused")
        else tint(ORANGE, 0.25 + 0.5 * min(-cell["change"] / 0.6, 1))
    )


def edit_curve(rates: pd.DataFrame, margin: float) -> go.Figure:
    unit = getattr(EDITS[rates["how"].iloc[0]], "unit", "") or "Strength"
    unedited = rates.drop_duplicates("measure").assign(strength=0, change=0.0, low=0.0, high=0.0)
    points = pd.concat([rates, unedited]).sort_values("strength", kind="stable")
    points = points.assign(
        **{unit: points["strength"], "Change": points["change"], "Measure": points["measure"].str.capitalize()}
    )
    figure = charts.curves(points, unit, "Change", "Measure", levels={"Accepted loss": -margin})
    return figure.update_yaxes(tickformat=".0%")
