"""How time and memory grow on the tables that are hardest for the audit, each at a tenth of its size and in full.

    python benchmarks/growth.py [CASE ...]

Times are processor time. Set OMP_NUM_THREADS=1, since idle threads would count.
"""

import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import featureuse.api.study  # now, or the first timed call would load it
import tables

rng = np.random.default_rng(0)


def seconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def normal(prefix, rows, columns):
    return pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix(prefix)


def auditing(table, **options):
    roles = {"predictions": list(table.filter(regex=r"^p\d")), "features": list(table.filter(regex=r"^x\d"))}
    return lambda: featureuse.audit(table, **{"label": "label", **roles, **options})


def findings(share):
    rows = int(100_000 * share)
    labels = (normal("y", rows, 14) > 0.8) * 1
    table = labels.join([normal("p", rows, 14), normal("x", rows, 1)]).assign(g=rng.integers(rows * 0.3, size=rows))
    return f"{rows:,} rows, 14 findings: {seconds(auditing(table, label=list(labels), group='g')):.1f} s"


def levels(share):
    rows, labels = int(100_000 * share), int(1000 * share)
    table = normal("p", rows, 1).assign(label=rng.integers(labels, size=rows), x0=rng.integers(300, size=rows))
    took = seconds(auditing(table, kinds={"x0": "category"}))
    return f"{rows:,} rows, {labels:,} labels by 300 levels: {took:.1f} s"


def covariates(share):
    rows = int(100_000 * share)
    table = normal("p", rows, 4).join([normal("x", rows, 5), normal("z", rows, 5)])
    table["label"] = tables.classes(rng, rows)
    plain, adjusted = (seconds(auditing(table, adjust_for=names), 3) for names in ([], list(table.filter(like="z"))))
    return f"{rows:,} rows, 5 covariates: {adjusted:.2f} s, {adjusted / plain:.1f} times the plain audit"


def gaps(share):
    rows = int(100_000 * share)
    table = normal("p", rows, 14).join(normal("x", rows, 15)).assign(label=tables.classes(rng, rows))
    gappy = table.assign(**{name: table[name].mask(rng.random(rows) < 0.1) for name in table.filter(like="x")})
    whole, lacking = (seconds(auditing(version), 3) for version in (table, gappy))
    return f"{rows:,} rows, each feature lacks others: {lacking:.2f} s, {lacking / whole:.1f} times the cost a cell"


def classes(share):
    rows, count = 10_000, int(1000 * share)
    label, shared = rng.integers(count, size=rows), rng.normal(size=(rows, 1))
    scores = expit(normal("p", rows, count) + shared + 2 * (label[:, None] == np.arange(count)))
    table = scores.join(normal("x", rows, 5) + shared * [0, 1, 0, 1, 0]).assign(label=[f"p{code}" for code in label])
    result = auditing(table)()
    audit, gate = seconds(auditing(table)), seconds(result.gate)
    with tempfile.TemporaryDirectory() as folder:
        study = featureuse.Study(folder, create=True)
        study.add_data(table, label="label")
        study.add_model(name="net", columns=list(scores))
        for name in table.filter(like="x"):
            study.add_feature(name, role="unwanted")
        report = seconds(study.report)
        words = len(study.summary.split())
        size = (Path(folder) / "results" / "report.html").stat().st_size / 1e6
    return (
        f"{count:,} classes: the audit {audit:.1f} s, the gate {gate / audit:.1f} times that, the report with its "
        f"audit {report / audit:.1f} times ({size:.0f} MB, its answer in {words} words)"
    )


CASES = {case.__name__: case for case in (findings, levels, covariates, gaps, classes)}

if __name__ == "__main__":
    warnings.simplefilter("ignore", featureuse.AuditWarning)
    if sys.argv[1:2] == ["--one"]:
        line = CASES[sys.argv[2]](float(sys.argv[3]))
        print(f"{line}; peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB", flush=True)
    else:
        for name in sys.argv[1:] or CASES:
            for part in ("0.1", "1"):
                subprocess.run([sys.executable, __file__, "--one", name, part], check=True)
