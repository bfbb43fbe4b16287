"""A model's confusion matrix."""

import pandas as pd
import plotly.graph_objects as go

from featureuse.figures.style import BLUE, plain, tint

MOST_COUNTED = 20


def confusion(counts: pd.DataFrame) -> go.Figure:
    """Each true label's row is shaded by its own total, so a sound model shows a diagonal even for rare labels."""
    heatmap = go.Heatmap(
        z=counts.div(counts.sum(axis=1), axis=0).to_numpy(),
        text=counts.to_numpy(),
        texttemplate="%{text}" if len(counts) <= MOST_COUNTED else None,
        textfont={"color": "#111"},
        colorscale=[[0, "#f4f6f8"], [1, tint(BLUE, 0.6)]],
        zmin=0,
        zmax=1,
        xgap=2,
        ygap=2,
        showscale=False,
        hoverinfo="text",
    )

    def axis(title: str, names: pd.Index) -> dict[str, object]:
        ticks = {"tickvals": list(range(len(names))), "ticktext": [plain(name, 16) for name in names]}
        return {"title": title, "fixedrange": True, "showgrid": False, "zeroline": False, **ticks}

    return go.Figure(heatmap).update_layout(
        height=min(110 + 32 * len(counts), 700),
        margin={"t": 10, "b": 10, "l": 10, "r": 10},
        xaxis=axis("Predicted", counts.columns),
        yaxis=axis("True label", counts.index) | {"autorange": "reversed"},
    )
