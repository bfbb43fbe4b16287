"""Finding planted causes among real features.

    python benchmarks/drivers.py DATA

DATA holds `ham10000`. Its features are measured once, and kept in the temporary folder. Times are processor time:
set OMP_NUM_THREADS=1, since idle threads would count.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

import featureuse
from featureuse.features.scorers import SCORERS

SCORES, CAUSES = 40, 3
CATEGORIES = ["sex", "localization", "dx_type", "mnist_class"]


def real_features(data):
    kept, root = Path(tempfile.gettempdir()) / "featureuse-drivers.parquet", data / "ham10000"
    if not kept.exists():
        scorers = [name for name in SCORERS if name != "structures"]
        masks = root / "HAM10000_segmentations_lesion_tschandl"
        measured = featureuse.score(root / "images_200x150", masks=masks, features=scorers)
        measured.attrs = {}
        pd.read_csv(root / "HAM10000_metadata.csv").merge(measured, left_on="image_id", right_on="id").to_parquet(kept)
    table = pd.read_parquet(kept).drop(columns=["id", "image_id", "dataset"], errors="ignore")
    table = table.drop(columns=["image_size", "aspect_ratio", "padding", "patch_area"])  # they hardly vary here
    return table, [name for name in table if name not in ("dx", "lesion_id")]


def effect(table, name, shape, rng):
    """Of unit spread within labels."""
    values, labels = table[name], table["dx"]
    if name in CATEGORIES:
        planted = pd.Series(rng.normal(size=values.nunique() + 1)[pd.factorize(values)[0]])
    elif name == "orientation":
        planted = np.cos(np.radians(2 * values) + rng.uniform(0, 6))
    else:
        z = ndtri((values.rank() - 0.5) / values.count())
        curves = {
            "line": z,
            "raw": values.clip(*values.quantile([0.005, 0.995])),
            "step": values > min(values.quantile(rng.uniform(0.2, 0.9)), values[values < values.max()].max()),
            "u": z**2,
            "bump": np.exp(-2 * (z - rng.uniform(-1, 1)) ** 2),
            "wave": np.sin(2.5 * z),
            "one label": z * (labels == rng.choice(["nv", "mel", "bkl"])),
            "opposite": z * np.where(labels == "nv", 1, -1),
        }
        planted = pd.Series(curves[shape], dtype=float)
    planted = (planted - planted.groupby(labels).transform("mean")).fillna(0)
    return planted.to_numpy() / (planted.std() or 1)


def planted_scores(table, features, shape, rng):
    lesions, scores, causes = pd.factorize(table["lesion_id"])[0], {}, {}
    for number in range(SCORES):
        logit = 0.8 * rng.normal(size=len(table))[lesions] + 0.6 * rng.normal(size=len(table))
        chosen = [] if shape == "none" else list(rng.choice(features, CAUSES, replace=False))
        parts = [
            effect(table, name, "line" if shape in ("product", "spread", "missing") else shape, rng) for name in chosen
        ]
        if shape == "product":
            parts = [parts[0] * parts[1] / (parts[0] * parts[1]).std(), parts[2]]
        if shape == "spread":
            logit *= np.exp(0.35 * parts.pop().clip(-3, 3))
        logit += sum(rng.choice([-1, 1]) * rng.uniform(0.25, 0.5) * part for part in parts)
        scores[f"s{number}"], causes[f"s{number}"] = expit(2 * logit + 3 * (table["dx"] == "mel") - 2), chosen
    return pd.DataFrame(scores), causes


def audited(table, scores, features):
    return featureuse.audit(
        table.join(scores), label="dx", predictions=list(scores), features=features, group="lesion_id"
    )


def planted_audit(table, features, shape, seed=0):
    rng = np.random.default_rng(seed)
    scores, causes = planted_scores(table, features, shape, rng)
    if shape == "missing":
        table = table.assign(**{name: table[name].mask(rng.random(len(table)) < 0.15) for name in features})
    return audited(table, scores, features), causes


def a_third(table):
    return table[pd.factorize(table["lesion_id"])[0] % 10 < 3].reset_index(drop=True)


def recovery(result, causes):
    found = result.drivers()
    cause = np.array([name in causes[score] for score, name in zip(found["prediction"], found["feature"], strict=True)])
    return {
        "causes named": found["driver"][cause].mean(),
        "false drivers a score": found["driver"][~cause].sum() / SCORES,
        "others used a score": (result.verdicts["verdict"][~cause] == "used").sum() / SCORES,
        "scores with a driver": found.groupby("prediction")["driver"].any().mean(),
    }


def seconds(work):
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    warnings.simplefilter("ignore", featureuse.AuditWarning)
    source = Path(sys.argv[1])
    whole, names = real_features(source)
    shapes = ["line", "raw", "step", "u", "bump", "wave", "one label", "opposite", "product", "spread", "missing"]
    for rows in (a_third(whole), whole):
        print(f"{len(rows):,} rows, {len(names)} features, {SCORES} scores of each shape")
        found = pd.DataFrame({shape: recovery(*planted_audit(rows, names, shape)) for shape in shapes}).T.iloc[:, :3]
        print(pd.concat([found, found.mean().to_frame("mean").T]).round(2))
        idle = np.mean(
            [recovery(*planted_audit(rows, names, "none", seed))["scores with a driver"] for seed in range(10)]
        )
        print(f"Of {10 * SCORES} scores without a cause, {idle:.1%} get a driver")

    real = pd.read_csv(source / "predictions" / "ham10000-barata.csv").set_index("image").iloc[:, :7]
    ids = pd.read_parquet(Path(tempfile.gettempdir()) / "featureuse-drivers.parquet")["image_id"]
    real = real.loc[ids].reset_index(drop=True)
    timed = {"planted": planted_scores(whole, names, "line", np.random.default_rng(0))[0].iloc[:, :14]}
    timed["real"] = real.add_prefix("p:").join(real.div(real["nv"] + 1e-3, axis=0).add_prefix("odds:"))
    for kind, scores in timed.items():
        auditing = seconds(lambda scores=scores: audited(whole, scores, names))
        finding = seconds(lambda scores=scores: audited(whole, scores, names).drivers()) - auditing
        print(f"14 {kind} scores: the audit takes {auditing:.2f} s, and drivers {finding / auditing:.1f} times that")
