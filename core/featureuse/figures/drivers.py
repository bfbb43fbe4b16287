"""The drivers of one score, with what none of them explains."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from featureuse.data.names import ESTIMATED, Names
from featureuse.figures.style import BLUE, GREY, LINE, ORANGE, color, plain
from featureuse.usage.sentences import percent

MOST_BARS, NAME_LETTERS = 5, 34


def driver_bars(drivers: pd.DataFrame, names: Names, score: str, unwanted: set[str]) -> go.Figure:
    """`drivers` has one score's rows. Features that should not be used are hatched as well as coloured."""
    ranked = drivers[drivers["driver"] & (drivers["share"] > 0)].sort_values("share", ascending=False)
    shown = ranked.head(MOST_BARS + (len(ranked) == MOST_BARS + 1))
    bars: list[tuple[Any, ...]] = [
        (
            " or ".join([names.feature(row.feature).removesuffix(ESTIMATED), *map(names.within, row.tied_with[:1])]),
            row.share,
            row.share_low,
            row.share_high,
            ORANGE if row.feature in unwanted else BLUE,
        )
        for row in shown.itertuples()
    ]
    if smaller := len(ranked) - len(shown):
        bars.append((f"{smaller} smaller drivers", *[ranked["share"].iloc[len(shown) :].sum()] * 3, BLUE))
    bars.append(("Not explained", *[drivers["unexplained"].fillna(1).iloc[0]] * 3, GREY))
    titles, shares, lows, highs, shades = (list(part) for part in zip(*bars, strict=True))
    places, labels = list(range(len(bars))), [plain(title, NAME_LETTERS) for title in titles]
    figure = go.Figure()
    figure.add_bar(
        x=shares,
        y=places,
        orientation="h",
        marker={
            "color": [color(shade, 0.85) for shade in shades],
            "pattern": {
                "shape": ["/" * (shade == ORANGE) for shade in shades],
                "fillmode": "overlay",
                "solidity": 0.15,
            },
        },
        error_x={
            "array": [high - share or None for share, high in zip(shares, highs, strict=True)],
            "arrayminus": [share - low or None for share, low in zip(shares, lows, strict=True)],
            "thickness": 1,
            "width": 3,
        },
        hoverinfo="skip",
    )
    figure.add_scatter(
        x=highs,
        y=places,
        mode="text",
        text=[f" {percent(share)}" for share in shares],
        textposition="middle right",
        cliponaxis=False,
        hoverinfo="skip",
    )
    title = plain(f"Share of the variation in the score for {score}", 52)
    key = "Hatched: unwanted. " * (ORANGE in shades) + "Lines: 95% intervals." * (len(bars) > 1)
    row = max(21, LINE * (1 + max(label.count("<br>") for label in labels)) - 4)
    return figure.update_layout(
        height=50 + LINE * title.count("<br>") + row * max(len(bars), 4),
        margin={"l": 10, "r": 44, "t": 26 + LINE * title.count("<br>"), "b": 24},
        title={
            "text": title,
            "font": {"size": 13, "weight": 400},
            "x": 0.5,
            "xanchor": "center",
            "y": 1,
            "yanchor": "top",
            "pad": {"t": 4},
        },
        showlegend=False,
        plot_bgcolor="rgba(0, 0, 0, 0)",
        xaxis={
            "title": {"text": key, "font": {"size": 11}, "standoff": 4},
            "range": [0, max(highs)],
            "fixedrange": True,
            **dict.fromkeys(("showticklabels", "showgrid", "showline", "zeroline"), False),
        },
        yaxis={
            "tickvals": places,
            "ticktext": labels,
            "range": [max(len(bars), 4) - 0.5, -0.5],
            "automargin": True,
            "fixedrange": True,
            "showgrid": False,
            "zeroline": False,
        },
    )
