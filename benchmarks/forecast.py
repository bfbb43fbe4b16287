"""How far off the forecast is, beside the validated figure and an estimate from calibrated scores.

    python benchmarks/forecast.py DATA [--seed N] [--repeats N] [--nannyml PYTHON]

DATA holds `ham10000`, `ham10000-patched`, `models` and `nih-cxr`. The patients are split in two, and each half is
thinned so that features and label go together as a change of site wants. PYTHON is that of an environment with
NannyML and statsmodels, since its pins do not fit ours. The priors were chosen on seed 0.
"""

import argparse
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression

import featureuse
import patched

MEASURES = ["sensitivity", "specificity"]
# The share that is kept of (others without the feature, others with it, cases without, cases with), at each site.
SAME, WITH_OTHERS, WITH_CASES = (1, 1, 1, 1), (0.4, 1, 1, 0.2), (1, 0.3, 0.35, 1)
CHANGES = {
    "nothing": (SAME, SAME),
    "nothing, with a link": (WITH_OTHERS, WITH_OTHERS),
    "link broken": (WITH_OTHERS, SAME),
    "link reversed": (WITH_OTHERS, WITH_CASES),
    "feature commoner": (SAME, (0.3, 1, 0.3, 1)),
    "disease commoner": (SAME, (0.4, 0.4, 1, 1)),
    "two links": (WITH_OTHERS, SAME),
}
NANNYML = """
import os, sys, warnings
os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"
import nannyml, pandas as pd
warnings.simplefilter("ignore")
rows = []
for number, own in pd.read_csv(sys.argv[1]).groupby("trial"):
    here, there = (own[own["new"] == new].reset_index(drop=True) for new in (False, True))
    peer = nannyml.CBPE(y_pred_proba="score", y_pred="flagged", y_true="case", metrics=["recall", "specificity"],
                        problem_type="classification_binary", chunk_size=len(there)).fit(here)
    found = peer.estimate(there.drop(columns="case")).filter(period="analysis").to_df()
    rows.append([found[name, "value"].iloc[0] for name in ("recall", "specificity")])
pd.DataFrame(rows).to_csv(sys.argv[1], index=False)
"""


@dataclass
class Trial:
    source: str
    change: str
    here: pd.DataFrame
    there: pd.DataFrame

    def __post_init__(self) -> None:
        cases = self.here["score"][self.here["case"] == 1]
        self.threshold = cases.quantile(0.15, interpolation="lower")

    def rates(self, site: pd.DataFrame, cases: pd.Series | None = None) -> list[float]:
        cases, flagged = site["case"] if cases is None else cases, site["score"] >= self.threshold
        return [np.average(flagged, weights=cases), np.average(~flagged, weights=1 - cases)]

    def row(self) -> dict[str, object]:
        found = featureuse.forecast(
            self.here,
            self.there.drop(columns="case"),
            label="case",
            prediction="score",
            threshold=self.threshold,
            features=["first", "second"],
            group="patient",
        )
        rates, truth = found.rates.set_index("measure").loc[MEASURES], np.array(self.rates(self.there))
        calibration = IsotonicRegression(out_of_bounds="clip").fit(self.here["score"], self.here["case"])
        estimates = {
            "forecast": rates["value"],
            "validated": rates["validated"],
            "calibrated": self.rates(self.there, calibration.predict(self.there["score"])),
        }
        row = {"source": self.source, "change": self.change, "refused": found.outcome == "cannot forecast"}
        for name, values in estimates.items():
            row |= dict(zip([f"{name} {measure[:4]}" for measure in MEASURES], abs(values - truth), strict=True))
        covered = (rates["low"] <= truth) & (truth <= rates["high"])
        return row | {"covers sens": covered.iloc[0], "covers spec": covered.iloc[1]}


def sources(data: Path) -> dict[str, pd.DataFrame]:
    skin = pd.read_csv(data / "ham10000-patched" / "metadata.csv").merge(
        pd.read_csv(data / "models" / "reference-scores.csv")
    )
    classes, found = patched.MALIGNANT["classes"], {}
    for model in ("shortcut", "fair"):
        found[model] = pd.DataFrame(
            {
                "image": skin["image_id"],
                "patient": skin["lesion_id"],
                "case": skin["dx"].isin(classes),
                "score": skin[[f"{model}:{name}" for name in classes]].sum(axis=1),
                "first": skin["patch_share"] > 0,
                "second": skin["age"] >= 55,
            }
        )
    chest = pd.read_csv(data / "nih-cxr" / "preds.csv").merge(
        pd.read_csv(data / "nih-cxr" / "Data_Entry_2017_v2020.csv")
    )
    for finding in ("Effusion", "Pneumothorax"):
        found[finding] = pd.DataFrame(
            {
                "patient": chest["Patient ID"],
                "case": chest["Finding Labels"].str.contains(finding),
                "score": chest[f"prob_{finding}"],
                "first": chest["View Position"] == "AP",
                "second": chest["Follow-up #"] > 0,
            }
        )
    return {
        name: table.astype({"case": int, "first": int, "second": int}).assign(score=table["score"].clip(1e-9, 1 - 1e-9))
        for name, table in found.items()
    }


def halves(table: pd.DataFrame, rng: np.random.Generator) -> list[pd.DataFrame]:
    first = (rng.random(table["patient"].nunique()) < 0.5)[pd.factorize(table["patient"])[0]]
    return [table[first], table[~first]]


def thinned(site: pd.DataFrame, kept: tuple[float, ...], feature: str, rng: np.random.Generator) -> pd.DataFrame:
    return site[rng.random(len(site)) < np.array(kept)[2 * site["case"] + site[feature]]]


def changed_sites(tables: dict[str, pd.DataFrame], rng: np.random.Generator) -> Iterator[Trial]:
    for source, table in tables.items():
        for change, kept in CHANGES.items():
            here, there = (thinned(*pair, "first", rng) for pair in zip(halves(table, rng), kept, strict=True))
            yield Trial(
                source, change, here, thinned(there, WITH_OTHERS, "second", rng) if change == "two links" else there
            )


def false_assumptions(
    tables: dict[str, pd.DataFrame], paler: dict[str, pd.Series], rng: np.random.Generator
) -> Iterator[Trial]:
    for source, table in tables.items():
        for shift in (-2, -1, 1):
            here, there = halves(table, rng)
            yield Trial(source, "shifted logit", here, there.assign(score=expit(logit(there["score"]) + shift)))
        if source in paler:
            here, there = halves(table, rng)
            yield Trial(source, "lower contrast", here, there.assign(score=paler[source]))


def paler_scores(data: Path, names: pd.Series) -> dict[str, pd.Series]:
    """At a quarter less contrast."""
    paths = (data / "ham10000-patched" / "images" / f"{name}.jpg" for name in names)
    images = np.stack([ImageEnhance.Contrast(Image.open(path)).enhance(0.75) for path in paths])
    return {
        model: featureuse.predict(
            next((data / "models").glob(f"resnet18-{model}.*")), images, size=160, classes=patched.CLASSES
        )[patched.MALIGNANT["classes"]]
        .sum(axis=1)
        .clip(0, 1)
        for model in ("shortcut", "fair")
    }


def nannyml_errors(python: str, trials: list[Trial]) -> np.ndarray:
    parts = [
        site[["case", "score"]].assign(
            trial=number, new=site is trial.there, flagged=(site["score"] >= trial.threshold).astype(int)
        )
        for number, trial in enumerate(trials)
        for site in (trial.here, trial.there)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        pd.concat(parts).to_csv(file := Path(scratch) / "sites.csv", index=False)
        subprocess.run([python, "-c", NANNYML, file], check=True)
        return abs(pd.read_csv(file).to_numpy() - [trial.rates(trial.there) for trial in trials])


if __name__ == "__main__":
    warnings.simplefilter("ignore", featureuse.AuditWarning)
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--nannyml")
    parser.add_argument("--no-images", action="store_true", help="Leave out the lower contrast, which runs networks.")
    arguments = parser.parse_args()
    tables, rng, repeats = sources(arguments.data), np.random.default_rng(arguments.seed), range(arguments.repeats)

    trials = [trial for _ in repeats for trial in changed_sites(tables, rng)]
    errors = pd.DataFrame([trial.row() for trial in trials])
    if arguments.nannyml:
        errors[["NannyML sens", "NannyML spec"]] = nannyml_errors(arguments.nannyml, trials)
    kinds = errors["change"].str.extract("(nothing|link)", expand=False).fillna("commoner")
    for by in (errors["change"], errors["source"], kinds, ["all"] * len(errors)):
        print(errors.groupby(by, sort=False).mean(numeric_only=True).round(3).to_string(), end="\n\n")

    paler = {} if arguments.no_images else paler_scores(arguments.data, tables["fair"]["image"])
    wrong = pd.DataFrame([trial.row() for _ in repeats for trial in false_assumptions(tables, paler, rng)])
    far_off = wrong[wrong[["forecast sens", "forecast spec"]].max(axis=1) > 0.1]
    print("Where the assumption is false, and the forecast off by over 0.1:")
    print(far_off.groupby(["change", "source"])["refused"].agg(["size", "mean"]).round(2), end="\n\n")
    print(f"Refused in {far_off['refused'].sum()} of {len(far_off)}.\n")

    natural = []
    for finding in ("Effusion", "Pneumothorax"):
        later, first = (tables[finding].query(f"second == {side}").assign(second=0) for side in (1, 0))
        natural += [
            Trial(finding, "later films to first", later, first),
            Trial(finding, "first to later", first, later),
        ]
    print(pd.DataFrame([trial.row() for trial in natural]).round(3).to_string(index=False))
