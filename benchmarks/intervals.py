"""How often the 95% intervals of rates and gaps cover the truth, where a few patients hold most of the rows.

    python benchmarks/intervals.py NIH_METADATA.csv [--repeats 2000]

Patients are drawn with the numbers of visits that those in NIH's ChestX-ray14 have.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

from featureuse.evaluation.rates import Rates

PATIENTS, RATES, ICCS = (20, 40, 120, 500), (0.5, 0.8, 0.95), (0.1, 0.3, 0.6)


def sampled(rng: np.random.Generator, visits: np.ndarray, levels: int, patients: int, rate: float, icc: float) -> Rates:
    """Each level is a sample of its own. `icc` is that of the scores behind the decisions."""
    patient = np.repeat(np.arange(levels * patients), rng.choice(visits, levels * patients))
    scores = np.sqrt(icc) * rng.normal(size=levels * patients)[patient] + np.sqrt(1 - icc) * rng.normal(
        size=len(patient)
    )
    return Rates.of(scores < ndtri(rate), patient, patient // patients, levels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("metadata", type=Path)
    parser.add_argument("--repeats", type=int, default=2000)
    arguments = parser.parse_args()
    visits = pd.read_csv(arguments.metadata)["Patient ID"].value_counts().to_numpy()
    rng, rows = np.random.default_rng(0), []
    for patients, rate, icc in product(PATIENTS, RATES, ICCS):
        rates = sampled(rng, visits, 2 * arguments.repeats, patients, rate, icc)
        low, high = rates.interval()
        pairs = np.arange(2 * arguments.repeats).reshape(-1, 2)
        no_gap = np.mean([rates[pair].differences()[0].max() <= 0 for pair in pairs])
        rows.append((patients, np.mean((low <= rate) & (rate <= high)), no_gap, np.mean(high - low)))
    table = pd.DataFrame(rows, columns=["Patients", "Rate", "Gap", "Width"])
    print("| Patients | A rate, mean | Worst | A gap, mean | Worst | A rate's mean width |\n" + "|---" * 6 + "|")
    for name, part in [*table.groupby("Patients"), ("All", table)]:
        shares = [f"{summary(part[column]):.1%}" for column in ("Rate", "Gap") for summary in (np.mean, np.min)]
        print(f"| {name} | {' | '.join(shares)} | {100 * part['Width'].mean():.0f} points |")


if __name__ == "__main__":
    main()
