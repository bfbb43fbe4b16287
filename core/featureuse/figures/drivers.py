"""What drives each model's score, with what none of the features explains."""

from collections.abc import Mapping
from itertools import cycle

import pandas as pd
import plotly.graph_objects as go

from featureuse._base.errors import capitalised
from featureuse.data.names import Names
from featureuse.figures.charts import COLORS, PATTERNS
from featureuse.figures.style import color, plain
from featureuse.usage.sentences import driver_title, percent

NAME_LETTERS, BAR, UNEXPLAINED = 44, 12, "Not explained"


def driver_bars(models: Mapping[str, pd.DataFrame], names: Names, most: int = 5) -> go.Figure:
    """Each model's table has one score's rows."""
    drivers = pd.concat(models.values()).query("driver and share > 0").sort_values("share", ascending=False)
    shown = drivers.drop_duplicates("feature").head(most).to_dict("records")
    titles = [" or ".join([driver_title(row, names), *map(names.within, row["tied_with"][:1])]) for row in shown]
    labels = [plain(capitalised(title), NAME_LETTERS) for title in [*titles, UNEXPLAINED]]
    figure = go.Figure()
    for (model, table), rgb, pattern in zip(models.items(), cycle(COLORS), cycle(PATTERNS)):
        rows = table.set_index("feature").loc[[row["feature"] for row in shown]].fillna({"share": 0})
        shares = [*rows["share"], table["unexplained"].fillna(1).iloc[0]]
        figure.add_bar(
            x=shares,
            y=list(range(len(labels))),
            name=plain(model),
            orientation="h",
            marker={
                "color": [color(rgb, 0.85)] * len(rows) + [color(rgb, 0.3)],
                "pattern": {"shape": pattern, "fillmode": "overlay", "solidity": 0.15},
            },
            text=[percent(share) if share else "none" for share in shares],
            textposition="outside",
            textfont={"size": 11},
            constraintext="none",
            cliponaxis=False,
            hoverinfo="skip",
        )
    row = max(BAR * len(models) + 4, 20, 15 * (1 + max(label.count("<br>") for label in labels)))
    hidden = dict.fromkeys(("showgrid", "showline", "zeroline"), False) | {"fixedrange": True}
    figure.add_annotation(
        text="Share of the score's variation within labels",
        x=1,
        y=1,
        xref="paper",
        yref="paper",
        xanchor="right",
        yanchor="bottom",
        showarrow=False,
        font={"size": 11},
    )
    return figure.update_layout(
        height=24 + row * len(labels),
        margin={"l": 4, "r": 44, "t": 20, "b": 4},
        showlegend=False,
        bargap=0.15,
        plot_bgcolor="rgba(0, 0, 0, 0)",
        xaxis={"range": [0, 1], "showticklabels": False, **hidden},
        yaxis={
            "tickvals": list(range(len(labels))),
            "ticktext": labels,
            "range": [len(labels) - 0.5, -0.5],
            "automargin": True,
            **hidden,
        },
    )
