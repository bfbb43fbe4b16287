"""Other people's conditional independence tests, as functions from a table to a p-value."""

import numpy as np
import pandas as pd
from scipy.special import ndtri


def best_input(table: pd.DataFrame, group: str | None = None) -> pd.DataFrame:
    """Normal scores of midranks within labels, and one row a group: the peers assume independent, unsaturated rows."""
    table = table.drop_duplicates(group) if group else table
    by_label = table.groupby("label")
    return table.assign(
        **{name: ndtri((by_label[name].rank() - 0.5) / by_label[name].transform("size")) for name in ("x", "p")}
    )


def _causal_learn(method, **options):
    def test(table, x="x", p="p"):
        from causallearn.utils.cit import CIT

        data = np.column_stack([table[x], table[p], pd.factorize(table["label"], sort=True)[0]]).astype(float)
        return float(CIT(data, method, **options)(0, 1, [2]))

    return test


def fisher_z(table):
    """A linear test needs the label one-hot: a line through its codes would leave most of it in."""
    from causallearn.utils.cit import CIT

    data = np.column_stack([table["x"], table["p"], pd.get_dummies(table["label"], drop_first=True)]).astype(float)
    return float(CIT(data, "fisherz")(0, 1, list(range(2, data.shape[1]))))


rcot = _causal_learn("rcit", rcit=False)
PEERS = {"Fisher z": fisher_z, "RCoT": rcot, "KCI": _causal_learn("kci")}
