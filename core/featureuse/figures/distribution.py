"""A feature's values in each label."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from featureuse.data.kinds import MOST_ORDINAL_LEVELS, Column
from featureuse.figures.style import BLUE, plain, tint

MOST_LABELS, BINS = 15, 20


def counts_by_label(column: Column, labels: pd.Series) -> pd.DataFrame:
    """Each label's rows at each level, or in each of equal ranges. A lowest value that many share stands alone."""
    known = ~np.isnan(column.values) & labels.notna().to_numpy()
    values, labels = column.values[known], labels[known]
    levels, codes = np.unique(values, return_inverse=True)
    names = [column.spell(level) for level in levels[: BINS + 1]]
    if column.kind != "category" and len(levels) > MOST_ORDINAL_LEVELS:
        apart = int((codes == 0).mean() > 1 / BINS)  # such as no patch
        low, high = np.quantile(values[codes >= apart], [0.005, 0.995])  # the end ranges take the outliers
        edges = np.linspace(low, high, BINS + 1)
        codes = np.where(codes < apart, 0, np.searchsorted(edges[1:-1], values) + apart)
        names = [*names[:apart], *(f"{edge:.3g}" for edge in (edges[1:] + edges[:-1]) / 2)]
    counts = pd.crosstab(labels.to_numpy(), codes).reindex(columns=range(len(names)), fill_value=0)
    return counts.set_axis(names, axis=1).rename_axis(index="label")


def distribution(counts: pd.DataFrame, title: str) -> go.Figure:
    """A row per label, since they differ too much in size to share an axis of counts."""
    if len(counts) > MOST_LABELS:
        large = counts.index.isin(counts.sum(axis=1).nlargest(MOST_LABELS - 1).index)
        counts = pd.concat([counts[large], counts[~large].sum().to_frame(f"{(~large).sum()} other labels").T])
    shares = counts.div(counts.sum(axis=1), axis=0).to_numpy()
    figure = go.Figure(
        go.Heatmap(
            z=shares,
            text=[[f"{share:.0%}" if share >= 0.005 else "" for share in row] for row in shares],
            texttemplate="%{text}",
            textfont={"color": "black", "size": 11},
            colorscale=[tint(BLUE, 0), tint(BLUE, 0.65)],
            hoverinfo="skip",
            showscale=False,
            xgap=1,
            ygap=3,
        )
    )
    labels = [f"{plain(name, 24)} ({count:,})" for name, count in counts.sum(axis=1).items()]
    return figure.update_layout(
        height=90 + 34 * len(counts),
        margin={"t": 10, "b": 10, "l": 10, "r": 10},
        xaxis={
            "tickvals": list(range(counts.shape[1])),
            "ticktext": [plain(name, 14) for name in counts],
            "title": plain(title),
        },
        yaxis={"tickvals": list(range(len(counts))), "ticktext": labels, "autorange": "reversed"},
    )
