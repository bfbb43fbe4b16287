"""Measures in subgroups, as a forest plot, and calibration."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from featureuse.evaluation.assessment import CHANGES, Assessment
from featureuse.figures import charts
from featureuse.figures.style import GREY, color, plain
from featureuse.usage.assessed import NOT_SHARES, TITLES, with_bounds

PANEL_GAP, LABEL_LETTERS = 0.1, 44
SCALE_ON_TOP = 12  # rows, from which the bottom can be out of sight
MEANINGS = {"sensitivity": "Cases found (sensitivity)", "specificity": "Others cleared (specificity)"}


def forest(
    models: Mapping[str, Assessment], subgroups: Sequence[str], measures: Sequence[str], row: int = 22
) -> go.Figure:
    """A panel per measure and a marker per model. A point's `customdata` is its model, subgroup and measure."""
    figure, width, first = go.Figure(), (1 + PANEL_GAP) / len(measures), next(iter(models.values()))
    titles = {
        name: title for found in models.values() for name, title in found.subgroups[["subgroup", "title"]].to_numpy()
    }
    labels = [plain(titles[name], LABEL_LETTERS) for name in subgroups]
    places, offsets = (
        {name: place for place, name in enumerate(subgroups)},
        np.linspace(-0.5, 0.5, len(models) + 2)[1:-1],
    )
    above = 20 * (len(subgroups) >= SCALE_ON_TOP)
    for panel, measure in enumerate(measures, 1):
        axis = f"x{panel}" if panel > 1 else "x"
        styles = zip(models.items(), offsets, cycle(charts.COLORS), cycle(charts.SYMBOLS))
        for (name, found), offset, rgb, symbol in styles:
            rows = found.table[(found.table["measure"] == measure) & found.table["subgroup"].isin(subgroups)]
            figure.add_scatter(
                x=rows["value"].to_list(),
                y=(rows["subgroup"].map(places) + offset).to_list(),
                xaxis=axis,
                name=plain(name),
                legendgroup=name,
                showlegend=panel == 1,
                mode="markers",
                marker={"color": color(rgb), "symbol": symbol, "size": 8},
                unselected={"marker": {"opacity": 1}},
                error_x={**(charts.errors(rows, "value") or {}), "width": 0},
                customdata=[[name, subgroup, measure] for subgroup in rows["subgroup"]],
                hovertext=[
                    f"{plain(name)}: {with_bounds(point)}, from {point['n']:,}" for point in rows.to_dict("records")
                ],
                hoverinfo="text",
            )
        left = (panel - 1) * width
        domain = [left, min(left + width - PANEL_GAP, 1)]
        is_share = measure in MEANINGS
        scale: dict[str, object] = (
            {"range": [-0.04, 1.04], "tickvals": [0, 0.5, 1], "tickformat": ".0%"} if is_share else {}
        )
        scale |= (
            {"tickformat": ".0%", "nticks": 5, "zeroline": True, "zerolinecolor": color(GREY)}
            if measure in CHANGES
            else {}
        )
        scale |= {"tickformat": ".3~%", "nticks": 4} if not scale and measure not in NOT_SHARES else {}
        figure.layout[f"xaxis{axis[1:]}"] = {
            "domain": domain,
            "side": "top" if above else "bottom",
            "fixedrange": True,
            "showgrid": True,
            "zeroline": False,
            **scale,
        }
        heading = MEANINGS.get(measure, TITLES[measure])
        figure.add_annotation(
            text=heading,
            x=np.mean(domain),
            y=1,
            xref="paper",
            yref="paper",
            xanchor="center",
            yanchor="bottom",
            yshift=above,
            showarrow=False,
            font={"size": 11},
        )
        if (floor := first.limits.get(measure)) is not None:
            figure.add_shape(
                type="line",
                x0=floor,
                x1=floor,
                xref=axis,
                y0=0,
                y1=1,
                yref="paper",
                line={"dash": "dash", "color": color(GREY), "width": 1.5},
            )
    legend = 20 * (len(models) > 1)
    row = max(row + 5 * max(len(models) - 2, 0), 14 * (1 + max(label.count("<br>") for label in labels)))
    return figure.update_layout(
        height=44 + legend + row * len(subgroups),
        margin={"l": 4, "r": 14, "t": 20 + legend + above, "b": 22 - above},
        showlegend=len(models) > 1,
        legend={
            "orientation": "h",
            "x": 1,
            "xanchor": "right",
            "y": 1,
            "yref": "container",
            "yanchor": "top",
            "itemclick": False,
        },
        plot_bgcolor="rgba(0, 0, 0, 0)",
        yaxis={
            "tickvals": list(places.values()),
            "ticktext": labels,
            "range": [len(subgroups) - 0.5, -0.5],
            "automargin": True,
            "fixedrange": True,
            "zeroline": False,
            "showgrid": True,
        },
    )


def calibration(models: Mapping[str, Assessment], subgroup: str = "all") -> go.Figure | None:
    """None where no score is a probability."""
    parts = [found.calibration(subgroup).assign(Model=name) for name, found in models.items()]
    if not (parts := [part for part in parts if len(part)]):
        return None
    table = pd.concat(parts).rename(columns={"predicted": "Probability given", "observed": "Share that are cases"})
    figure = charts.curves(table, "Probability given", "Share that are cases", "Model" if len(parts) > 1 else None)
    top = table[["Probability given", "high"]].max(axis=None)
    figure.add_shape(type="line", x0=0, y0=0, x1=top, y1=top, line={"dash": "dot", "color": color(GREY)})
    return figure.update_xaxes(tickformat=".0%").update_yaxes(tickformat=".0%")
