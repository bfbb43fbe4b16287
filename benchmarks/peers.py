"""Other people's conditional independence tests, as functions from a table to a p-value."""

import numpy as np
import pandas as pd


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
