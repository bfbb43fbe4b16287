"""Other people's conditional independence tests, as functions from a table to a p-value."""

import numpy as np
import pandas as pd


def _causal_learn(method, **options):
    def test(table, x="x", p="p"):
        from causallearn.utils.cit import CIT

        data = np.column_stack([table[x], table[p], pd.factorize(table["label"], sort=True)[0]]).astype(float)
        return float(CIT(data, method, **options)(0, 1, [2]))

    return test


rcot = _causal_learn("rcit", rcit=False)
PEERS = {"Fisher z": _causal_learn("fisherz"), "RCoT": rcot, "KCI": _causal_learn("kci")}
