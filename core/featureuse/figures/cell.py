"""Figures of one cell: the score against the feature, and error rates by level."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from featureuse.data.kinds import MOST_ORDINAL_LEVELS
from featureuse.figures.style import BLUE, ORANGE, color, plain
from featureuse.usage.details import cell
from featureuse.usage.question import Question

MOST_PANELS, PANELS_A_ROW, MOST_POINTS, MOST_LEVELS = 12, 4, 600, 20


def score_against_feature(question: Question, prediction: str, feature: str, title: str, ids: pd.Series) -> go.Figure:
    """A panel for each of the largest labels: a sample of the rows, and the median of all. Points carry their row."""
    scores, column, chosen = cell(question, prediction, feature)
    codes = question.labels.codes
    shown = np.sort(pd.Series(codes[chosen]).value_counts().index[:MOST_PANELS])
    levels = np.unique(column.values[chosen])
    crowded = column.kind == "category" and len(levels) > 4  # its names need width, and height once they slant
    across = min(len(shown), 2 if crowded else PANELS_A_ROW)
    down = -(-len(shown) // across)
    names = [f"{plain(question.labels.names[code], 20)} ({(chosen & (codes == code)).sum():,})" for code in shown]
    figure = make_subplots(
        down, across, subplot_titles=names, horizontal_spacing=0.06, vertical_spacing=(0.42 if crowded else 0.3) / down
    )
    discrete = column.kind == "category" or len(levels) <= MOST_ORDINAL_LEVELS
    positions = np.searchsorted(levels, column.values).astype(float) if discrete else column.values
    rng = np.random.default_rng(0)
    for index, code in enumerate(shown):
        rows = np.flatnonzero(chosen & (codes == code))
        sample = rng.permutation(rows)[:MOST_POINTS]
        place = {"row": index // across + 1, "col": index % across + 1}
        figure.add_scatter(
            x=positions[sample] + (rng.uniform(-0.22, 0.22, len(sample)) if discrete else 0),
            y=scores[sample],
            mode="markers",
            marker={"size": 6, "color": color(BLUE, 0.4)},
            customdata=sample.tolist(),
            hovertext=[f"{plain(ids.iloc[row])}<br>{plain(column.spell(float(column.values[row])))}" for row in sample],
            hoverinfo="text+y",
            **place,
        )
        values = pd.DataFrame({"x": positions[rows], "y": scores[rows]})
        bins = (values["x"] if discrete else _bins(values["x"], int(np.clip(len(rows) // 25, 2, 10)))).to_numpy()
        medians = values.groupby(bins).median()[values.groupby(bins).size() >= 3]
        figure.add_scatter(
            x=medians["x"],
            y=medians["y"],
            mode="markers" if column.kind == "category" else "lines+markers",
            marker={"symbol": "diamond", "size": 9, "color": color(ORANGE)},
            line={"color": color(ORANGE)},
            hoverinfo="y",
            **place,
        )
    figure.update_xaxes(title={"text": plain(title, 28), "font": {"size": 12}, "standoff": 4})
    figure.update_yaxes(title=f"{plain(prediction.rpartition(':')[2], 22)} score", col=1)
    figure.update_xaxes(exponentformat="none").update_yaxes(exponentformat="e")  # Plotly's default writes 200µ
    if discrete and len(levels) <= MOST_LEVELS:
        figure.update_xaxes(tickvals=list(range(len(levels))), ticktext=[plain(column.spell(v), 12) for v in levels])
    figure.update_annotations(font_size=14)
    return figure.update_layout(
        height=40 + (330 if crowded else 270) * down, showlegend=False, margin={"t": 30, "b": 10, "l": 10, "r": 10}
    )


def _bins(values: pd.Series, count: int) -> pd.Series:
    """Equal shares of the rows, with the commonest value in a bin of its own where most rows have it."""
    usual = values == values.mode().iloc[0]
    if usual.mean() < 0.3:
        return np.ceil(values.rank(pct=True) * count)
    return np.ceil(values[~usual].rank(pct=True) * (count // 2)).reindex(values.index, fill_value=0)


def error_rates(impact: pd.DataFrame, title: str) -> go.Figure:
    figure = go.Figure()
    for offset, name, rgb, symbol in ((-0.1, "sensitivity", ORANGE, "circle"), (0.1, "specificity", BLUE, "square")):
        figure.add_scatter(
            x=np.arange(len(impact)) + offset,
            y=impact[name],
            error_y={
                "array": impact[f"{name}_high"] - impact[name],
                "arrayminus": impact[name] - impact[f"{name}_low"],
            },
            name=name.capitalize(),
            mode="markers",
            marker={"color": color(rgb), "symbol": symbol, "size": 10},
            hoverinfo="name+y",
        )
    return figure.update_layout(
        height=300,
        margin={"t": 10, "b": 10, "l": 10, "r": 10},
        xaxis={
            "tickvals": list(range(len(impact))),
            "ticktext": [plain(level) for level in impact["level"]],
            "title": plain(title),
        },
        yaxis={"tickformat": ".0%", "range": [-0.03, 1.03]},
    )
