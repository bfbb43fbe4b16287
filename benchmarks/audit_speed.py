"""A whole audit against a loop over causal-learn's RCoT, and how time and memory grow with the rows.

    python benchmarks/audit_speed.py

Times are processor time on one thread, so that neither the number of cores nor other work changes a ratio.
"""

import resource
import subprocess
import sys
import time
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

import featureuse.api.auditing  # now, or the first timed call would load it
import tables
from peers import rcot


def study(rows, scores, features):
    """Shaped like HAM10000: three in four lesions have one image, and most cells show some use."""
    rng = np.random.default_rng(0)
    lesion = tables.patients(rng, [1] * 37 + [2] * 10 + [3] * 3 + [4], rows)
    label = tables.classes(rng, rows)[lesion]
    latent = np.array([tables.clustered(rng, lesion, 0.8) for _ in range(features)])
    kinds = [lambda u: (u > 0) * 1, lambda u: np.digitize(u, [-1, 1]), lambda u: (u > 1.65) * np.exp(u)]
    columns = {f"x{i}": kinds[i](u) if i < len(kinds) else u + label for i, u in enumerate(latent)}
    for index in range(scores):
        use = 0.1 * rng.normal(size=features) @ latent
        columns[f"p{index}"] = expit(tables.clustered(rng, lesion, 0.7) + use + label - 3)
    table = pd.DataFrame({"label": label.astype(str), "lesion": lesion.astype(str), **columns})
    names = {"predictions": [f"p{i}" for i in range(scores)], "features": [f"x{i}" for i in range(features)]}
    return table, names


def seconds(function):
    with threadpool_limits(1):
        start = time.process_time()
        function()
        return time.process_time() - start


def audit(table: pd.DataFrame, group: str | None, names: dict[str, list[str]]) -> None:
    """Without a group, the ids are left out: an id that is not set has a few cells tested again."""
    featureuse.audit(table if group else table.drop(columns="lesion"), label="label", group=group, n_jobs=1, **names)


def against_rcot():
    table, names = study(10_015, 32, 15)
    coded = table.assign(label=table["label"].astype(int))
    rcot(coded, "x0", "p0")
    ours = {None: [], "lesion": []}
    unset, peer = [], 0.0
    # Interleaved, so that a busy spell of the machine slows both.
    for feature in names["features"]:
        peer += seconds(lambda feature=feature: [rcot(coded, feature, score) for score in names["predictions"]])
        for group, times in ours.items():
            times.append(seconds(lambda group=group: audit(table, group, names)))
        unset.append(seconds(lambda: featureuse.audit(table, label="label", n_jobs=1, **names)))
    print(f"32 scores x 15 features x 10,015 rows. RCoT: {peer:.1f} s")
    for group, times in (ours | {"None, though the table has ids": unset}).items():
        print(f"  group={group}: median {np.median(times):.3f} s, {peer / np.median(times):.0f} times faster")


def one_size(rows, group):
    table, names = study(rows, 4, 5)
    took = seconds(lambda: audit(table, group or None, names))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{rows:,} rows x 20 cells, group={group or None}: {took:.2f} s, peak {peak:.2f} GB in all", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", featureuse.AuditWarning)
    if len(sys.argv) == 3:
        one_size(int(sys.argv[1]), sys.argv[2])
    else:
        # First, because a child's peak memory starts at its parent's.
        for size in (10_000, 100_000, 1_000_000):
            for column in ("", "lesion"):
                subprocess.run([sys.executable, __file__, str(size), column], check=True)
        against_rcot()
