"""Whether the further rows that the gate asks for do settle a cell.

    python benchmarks/rows_needed.py NIH_FOLDER [--repeats 8] [--seed 0]

A sample grows by that many rows, and is judged again. The chest radiographs grow patient by patient, as far as there
are any. At the usual tolerance they are too few, so most samples get a wider one.
The generated tables have strengths from 0 to twice the tolerance.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import featureuse

MOST_ROWS = 150_000
# All rows in the order of their coming, the first sample's size, the tolerance, and the audit's arguments.
Trial = tuple[pd.DataFrame, int, float, dict[str, Any]]


def radiographs(folder: Path, rng: np.random.Generator, repeats: int) -> Iterator[Trial]:
    table = pd.read_csv(folder / "Data_Entry_2017_v2020.csv").merge(pd.read_csv(folder / "preds.csv"))
    patients = pd.factorize(table["Patient ID"])[0]
    scores = ["prob_Infiltration", "prob_Effusion", "prob_Atelectasis", "prob_Nodule", "prob_Pneumothorax"]
    features = ["Patient Gender", "Patient Age", "View Position", "random"]
    options = {"label": "Finding Labels", "predictions": scores, "features": features, "group": "Patient ID"}
    for repeat in range(repeats):
        order = rng.permutation(patients.max() + 1)[patients].argsort(kind="stable")
        size, tolerance = ((1500, 0.25), (3000, 0.2), (6000, 0.17), (6000, 0.1))[repeat % 4]
        yield table.assign(random=rng.integers(2, size=len(table))).iloc[order], size, tolerance, options


def generated(rng: np.random.Generator, repeats: int) -> Iterator[Trial]:
    for repeat in range(30 * repeats):
        label, feature = rng.random(MOST_ROWS) < rng.choice([0.05, 0.2, 0.5]), rng.normal(size=MOST_ROWS)
        feature = feature if repeat % 2 else np.sign(feature)
        score = 2 * label + rng.uniform(0, 0.2) * rng.integers(2) * feature + rng.normal(size=MOST_ROWS)
        table = pd.DataFrame({"label": label.astype(int), "x": feature, "score": score})
        yield (
            table,
            int(rng.choice([300, 1000, 2000])),
            0.1,
            {"label": "label", "predictions": "score", "features": "x"},
        )


def outcomes(trials: Iterator[Trial]) -> Iterator[str]:
    """For each undecided cell."""
    for table, size, tolerance, options in trials:
        first = featureuse.audit(table[:size], **options).gate(tolerance=tolerance)
        for cell in first.cells.query("gate == 'undecided'").itertuples():
            if not size + cell.rows_needed <= len(table):
                yield "more than there are" if cell.rows_needed > 0 else "no number"
                continue
            alone = options | {"predictions": cell.prediction, "features": cell.feature}
            again = featureuse.audit(table[: size + int(cell.rows_needed)], **alone).gate(tolerance=tolerance)
            yield "not settled" if again.outcome == "undecided" else "settled"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", featureuse.AuditWarning)
    rng, kinds = np.random.default_rng(arguments.seed), ["no number", "more than there are", "settled", "not settled"]
    print(f"| Undecided cells | {' | '.join(kind.capitalize() for kind in kinds)} |\n" + "|---" * 5 + "|")
    sources = {
        "Chest radiographs": radiographs(arguments.folder, rng, arguments.repeats),
        "Generated": generated(rng, arguments.repeats),
    }
    for name, trials in sources.items():
        found = list(outcomes(trials))
        print(f"| {name} | {' | '.join(str(found.count(kind)) for kind in kinds)} |", flush=True)


if __name__ == "__main__":
    main()
