"""Figures of one cell: the score against the feature, and error rates by level."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from featureuse.data.kinds import MOST_ORDINAL_LEVELS
from featureuse.data.scores import Score
from featureuse.figures.style import BLUE, LINE, ORANGE, color, plain
from featureuse.usage.answer import Answer
from featureuse.usage.details import cell

MOST_PANELS, PANELS_A_ROW, MOST_POINTS, MOST_LEVELS = 12, 4, 600, 20


def score_against_feature(found: Answer, prediction: str, feature: str, ids: pd.Series | None = None) -> go.Figure:
    """A panel for each of the largest labels: a sample of the rows, and the median of all. Points carry their row."""
    question, title = found.question, found.names.feature(feature)
    scores, column, chosen = cell(question, prediction, feature)
    codes = question.labels.codes
    shown = np.sort(pd.Series(codes[chosen]).value_counts().index[:MOST_PANELS])
    levels = np.unique(column.values[chosen])
    discrete = column.kind == "category" or len(levels) <= MOST_ORDINAL_LEVELS
    ticks = [plain(column.spell(level), 28) for level in levels] if discrete and len(levels) <= MOST_LEVELS else []
    sideways = sum(map(len, ticks)) > 16 and bool(column.levels)  # names are read best along the side
    across = min(len(shown), PANELS_A_ROW)
    down = -(-len(shown) // across)
    counts = np.bincount(codes[chosen])
    names = [
        plain(f"{found.names.label(question.labels.names[code])} ({counts[code]:,})", 64 // across) for code in shown
    ]
    heading = LINE * (1 + max(name.count("<br>") for name in names)) + 8
    tall = max(190, len(ticks) * (LINE * (1 + max(tick.count("<br>") for tick in ticks)) + 4)) if sideways else 190
    between = heading + 45
    inner = tall * down + between * (down - 1)
    figure = make_subplots(
        down,
        across,
        subplot_titles=names,
        shared_yaxes=sideways,
        horizontal_spacing=0.07,
        vertical_spacing=between / inner,
    )

    positions = np.searchsorted(levels, column.values).astype(float) if discrete else column.values
    feature_axis, score_axis = "yx" if sideways else "xy"
    rng = np.random.default_rng(0)
    for index, code in enumerate(shown):
        rows = np.flatnonzero(chosen & (codes == code))
        sample = rng.permutation(rows)[:MOST_POINTS]
        place = {"row": index // across + 1, "col": index % across + 1}
        jitter = rng.uniform(-0.22, 0.22, len(sample)) if discrete else 0
        values = [plain(column.spell(float(value))) for value in column.values[sample]]
        figure.add_scatter(
            **{feature_axis: positions[sample] + jitter, score_axis: scores[sample]},
            mode="markers",
            marker={"size": 6, "color": color(BLUE, 0.4)},
            customdata=sample.tolist(),
            hovertext=values
            if ids is None
            else [f"{plain(name)}<br>{text}" for name, text in zip(ids.iloc[sample], values, strict=True)],
            hoverinfo=f"text+{score_axis}",
            **place,
        )
        points = pd.DataFrame({feature_axis: positions[rows], score_axis: scores[rows]})
        along = points[feature_axis]
        bins = points.groupby((along if discrete else _bins(along, int(np.clip(len(rows) // 25, 2, 10)))).to_numpy())
        figure.add_scatter(
            **bins.median()[bins.size() >= 3].to_dict("list"),
            mode="markers" if column.kind == "category" else "lines+markers",
            marker={"symbol": "diamond", "size": 9, "color": color(ORANGE)},
            line={"color": color(ORANGE)},
            hoverinfo=score_axis,
            **place,
        )

    update = {"x": figure.update_xaxes, "y": figure.update_yaxes}
    update[feature_axis](exponentformat="none", nticks=4)
    update[score_axis](exponentformat="e", nticks=5)  # Plotly's default writes 200µ
    if ticks:
        update[feature_axis](tickvals=list(range(len(levels))), ticktext=ticks)
    elif column.first_date is not None:
        days = np.linspace(levels[0], levels[-1], 7)[1::4].round().tolist()
        update[feature_axis](tickvals=days, ticktext=[column.spell(day)[:10] for day in days])
    figure.update_annotations(font_size=13)
    score = f"Score for {found.names.label(Score.of(prediction).target)}"
    below = plain(score if sideways else title, 90)
    figure.add_annotation(
        text=below, x=0.5, y=0, xref="paper", yref="paper", yanchor="top", yshift=-42, showarrow=False
    )
    figure.update_yaxes(title={"text": plain(title if sideways else score, tall // 8), "font": {"size": 13}}, col=1)
    bottom = 52 + LINE * (1 + below.count("<br>"))
    margin = {"t": heading + 6, "b": bottom, "l": 10, "r": 24}
    return figure.update_layout(height=inner + heading + 6 + bottom, showlegend=False, margin=margin)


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
