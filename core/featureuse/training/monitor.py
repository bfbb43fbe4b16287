"""Feature use during training."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from featureuse._base.errors import InputError, unknown
from featureuse._base.parallel import limited_cores
from featureuse._base.progress import silent, warn
from featureuse.usage.answer import answer
from featureuse.usage.question import Question, Rules


class Monitor:
    """Audits a model's scores for the same held-out rows again and again.

    Args:
        table: A row per held-out sample.
        label: Its true label, as for `featureuse.audit`.
        features: The columns to test.
        **settings: Further keywords of `featureuse.audit`.

    Example:
        >>> monitor = featureuse.training.Monitor(table, label="diagnosis", features=["patch_share"])
        >>> monitor.update(1, table["shortcut:nevus"])["verdict"].item()
        'used'
    """

    def __init__(
        self, table: pd.DataFrame, *, label: str | Sequence[str], features: Sequence[str], **settings: Any
    ) -> None:
        asked: dict[str, Any] = {"group": None, "kinds": None, "adjust_for": ()}
        rules: dict[str, Any] = {"tests": None, "rule": "combined", "alpha": 0.01, "correction": "fdr", "seed": 0}
        for name in settings.keys() - {*asked, *rules, "n_jobs"}:
            raise unknown("keyword", name, [*asked, *rules, "n_jobs"])
        self._table, self._n_jobs = table.copy(), settings.get("n_jobs")
        self._asked: dict[str, Any] = {"label": label, "features": features} | {
            name: settings.get(name, asked[name]) for name in asked
        }
        self._rules = Rules.checked(**{name: settings.get(name, rules[name]) for name in rules})
        self.history = pd.DataFrame(columns=["epoch", "prediction", "feature", "verdict", "strength"])

    def update(self, epoch: float, scores: Any) -> pd.DataFrame:
        """Audit the scores of one epoch.

        Args:
            epoch: Its number.
            scores: A tensor, an array or a table, with a row for each of the table's.

        Returns:
            The verdicts, which `history` also keeps.

        Example:
            >>> verdicts = monitor.update(2, table["fair:nevus"])
        """
        values = np.asarray(scores.detach().cpu().double() if hasattr(scores, "detach") else scores, float)
        if not values.ndim or len(values) != len(self._table):
            raise InputError(f"The table has {len(self._table):,} rows. Give the scores of each, in its order.")
        values = values.reshape(len(values), -1)
        names = [f"model:{name}" for name in getattr(scores, "columns", range(values.shape[1]))]
        table = self._table.assign(**dict(zip(names, values.T, strict=True)))
        with limited_cores(self._n_jobs):
            found = answer(Question.checked(table, predictions=names, **self._asked), self._rules, silent)
        for message in found.warnings:
            warn(message)
        verdicts = found.verdicts
        verdicts.insert(0, "epoch", epoch)
        self.history = pd.concat([self.history, verdicts], ignore_index=True) if len(self.history) else verdicts
        return verdicts

    def plot(self) -> go.Figure:
        """Draw each feature's strength by epoch, in the score that uses it most.

        Returns:
            A Plotly figure.

        Example:
            >>> figure = monitor.plot()
        """
        figure = go.Figure(layout={"xaxis_title": "Epoch", "yaxis_title": "Strength", "showlegend": True})
        for feature, own in self.history.groupby("feature", sort=False):
            strength = own.groupby("epoch")["strength"].max()
            figure.add_scatter(x=strength.index, y=strength, name=html.escape(str(feature)).replace("$", "&#36;"))
        return figure
