"""Feature use during training."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from featureuse._base.errors import InputError
from featureuse.usage.audit import audit


class Monitor:
    """Audits a model's scores for the same held-out rows again and again. Further keywords go to `featureuse.audit`."""

    def __init__(
        self, table: pd.DataFrame, *, label: str | Sequence[str], features: Sequence[str], **settings: Any
    ) -> None:
        self._table, self._settings = table.copy(), {"label": label, "features": features, **settings}
        self.history = pd.DataFrame(columns=["epoch", "prediction", "feature", "verdict", "strength"])

    def update(self, epoch: float, scores: Any) -> pd.DataFrame:
        """`scores` is a tensor, an array or a table, with a row for each of the table's. Returns the verdicts."""
        values = np.asarray(scores.detach().cpu().double() if hasattr(scores, "detach") else scores, float)
        if not values.ndim or len(values) != len(self._table):
            raise InputError(f"The table has {len(self._table):,} rows. Give the scores of each, in its order.")
        values = values.reshape(len(values), -1)
        names = [f"model:{name}" for name in getattr(scores, "columns", range(values.shape[1]))]
        verdicts = audit(
            self._table.assign(**dict(zip(names, values.T, strict=True))), predictions=names, **self._settings
        ).verdicts
        verdicts.insert(0, "epoch", epoch)
        self.history = pd.concat([self.history, verdicts], ignore_index=True) if len(self.history) else verdicts
        return verdicts

    def plot(self) -> go.Figure:
        """Each feature's strength, in the score that uses it most."""
        figure = go.Figure(layout={"xaxis_title": "Epoch", "yaxis_title": "Strength", "showlegend": True})
        for feature, own in self.history.groupby("feature", sort=False):
            strength = own.groupby("epoch")["strength"].max()
            figure.add_scatter(x=strength.index, y=strength, name=html.escape(str(feature)).replace("$", "&#36;"))
        return figure
