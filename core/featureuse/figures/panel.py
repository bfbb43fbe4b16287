"""Pictures in rows and columns, as one figure."""

from collections.abc import Sequence

import plotly.graph_objects as go
from PIL import Image

from featureuse.figures.blocks import jpeg
from featureuse.figures.html import data_url
from featureuse.figures.style import LETTER, LINE, lines_of, plain

SIDE, GAP, NAME_LETTERS = 170, 6, 16


def panel(
    pictures: Sequence[Sequence[Image.Image | None]], rows: Sequence[str], columns: Sequence[str], side: int = SIDE
) -> go.Figure:
    letters = int(side / LETTER)
    tall = round(side * max(picture.height / picture.width for row in pictures for picture in row if picture))
    left = round(NAME_LETTERS * LETTER) + 12
    top = LINE * max(len(lines_of(name, letters)) for name in columns) + 14
    figure = go.Figure()
    for down, row in enumerate(pictures):
        for across, picture in enumerate(row):
            if picture is None:
                figure.add_annotation(x=across, y=down, text="No map", showarrow=False)
                continue
            place = {"x": across, "y": down, "sizex": side / (side + GAP), "sizey": tall / (tall + GAP)}
            anchors = {"xref": "x", "yref": "y", "xanchor": "center", "yanchor": "middle"}
            figure.add_layout_image(source=data_url(jpeg(picture)), **place, **anchors)

    def axis(names: Sequence[str], width: int) -> dict[str, object]:
        ticks = {"tickvals": list(range(len(names))), "ticktext": [plain(name, width) for name in names]}
        return ticks | {"tickfont": {"size": 13}, "tickangle": 0, "showgrid": False, "zeroline": False}

    return figure.update_layout(
        width=left + (side + GAP) * len(columns) + 6,
        height=top + (tall + GAP) * len(rows) + 6,
        margin={"l": left, "r": 6, "t": top, "b": 6},
        plot_bgcolor="rgba(0, 0, 0, 0)",
        xaxis=axis(columns, letters) | {"range": [-0.5, len(columns) - 0.5], "side": "top"},
        yaxis=axis(rows, NAME_LETTERS) | {"range": [len(rows) - 0.5, -0.5]},
    )
