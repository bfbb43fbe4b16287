"""False alarms, power, interval coverage and `detectable`, beside causal-learn's tests. Prints Markdown tables.

python benchmarks/verdicts.py [PART ...]
"""

import argparse
import warnings
import zlib
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import featureuse
import tables
from featureuse._base.progress import silent
from featureuse.usage.matrix import measure
from featureuse.usage.question import Question, Rules
from peers import PEERS, best_input, fisher_z

ALPHA = 0.01
LARGE = 200_000


def audit(table, options):
    with warnings.catch_warnings(action="ignore", category=featureuse.AuditWarning):
        return featureuse.audit(table, **{"label": "label", "predictions": "p", "features": "x", **options}).verdicts


def p_value(table, options):
    """The audit's `p_value`, without its effect sizes: tens of thousands of audits then take half the time."""
    label, group, kinds = options.get("label", "label"), options.get("group"), options.get("kinds")
    question = Question.checked(table, label, "p", "x", group, kinds, options.get("adjust_for", ()))
    rules = Rules.checked(options.get("tests"), "combined", ALPHA, "none", 0)
    return measure(question, rules, silent, sizes=False).cells["p_value"].item()


def repeat(name, make, function, count):
    """Every function sees the same tables."""
    seeds = ([zlib.crc32(name.encode()), index] for index in range(count))
    return np.array(
        Parallel(JOBS)(delayed(lambda seed: function(*make(np.random.default_rng(seed))))(s) for s in seeds)
    )


def rejections(name, make, count):
    p = repeat(name, make, p_value, count)
    untestable = f" ({np.isnan(p).sum()} not testable)" if np.isnan(p).any() else ""
    return f"{np.mean(p <= ALPHA):.3f}{untestable}"


def heading(*columns):
    print("\n| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def nulls(arguments):
    heading("Null", f"False alarms in {arguments.repeats:,}")
    for name, make in tables.NULLS.items():
        row(name, rejections(name, make, arguments.repeats))


def raw_fisher_z(table: pd.DataFrame, options: dict[str, Any]) -> float:
    """On raw scores, which weigh the labels by their variance. That can help with an effect in one label."""
    return fisher_z(table.drop_duplicates(options["group"]) if "group" in options else table)


def peers(arguments: argparse.Namespace) -> None:
    """The peers get their best input. On repeated lesions, every test also runs without being told the group."""
    count = arguments.repeats // 2

    def compared(title: str, name: str, make: tables.Make) -> list[float]:
        shares = [np.mean(repeat(name, make, p_value, count) <= ALPHA)]
        for peer, test in PEERS.items():
            p = repeat(
                name,
                make,
                lambda table, options, test=test: test(best_input(table, options.get("group"))),
                arguments.kci_repeats if peer == "KCI" else count,
            )
            shares.append(np.mean(p <= ALPHA))
        shares.append(np.mean(repeat(name, make, raw_fisher_z, count) <= ALPHA))
        row(title, *(f"{share:.3f}" for share in shares))
        return shares

    heading(f"Share flagged in {count} tables (KCI: {arguments.kci_repeats})", "FeatureUse", *PEERS, "Fisher z, raw")
    name = "repeated lesions"
    compared("no effect, repeated lesions", name, tables.NULLS[name])
    compared("the same, without the group", name, lambda rng: (tables.NULLS[name](rng)[0], {}))
    powers = [compared(name, name, make) for name, make in tables.EFFECTS.items()]
    row("mean of these effects", *(f"{power:.3f}" for power in np.mean(powers, axis=0)))
    compared("linear, repeated lesions", name, tables.CONDITIONED[name])
    for name, make in tables.SHAPES.items():
        compared(name, name, make)


def conditioned(arguments):
    def alone(table, options):
        return p_value(table, options | {"tests": "pc"})

    def one_row_each(table, options):
        return p_value(table.drop_duplicates(options["group"]) if "group" in options else table, options)

    heading("Effect", "FeatureUse", "One row a group", "`pc` alone", "Oracle")
    count = arguments.repeats // 4
    for name, make in tables.CONDITIONED.items():
        others = [np.mean(repeat(name, make, test, count) <= ALPHA) for test in (one_row_each, alone)]
        oracle = np.mean(abs(repeat(name, make, lambda table, _: table.attrs["oracle"], count)) > 2.576)
        row(name, rejections(name, make, count), *(f"{power:.3f}" for power in [*others, oracle]))


def tail(arguments):
    heading("Null", "Cells", "p ≤ 0.01", "p ≤ 0.0001")
    for kind in ("continuous", "rare", "0/1", "grouped", "grouped, rare", "grouped, 0/1", "adjusted", "adjusted, 0/1"):
        p = repeat(
            kind, lambda rng, kind=kind: tables.null_matrix(rng, kind, 100), lambda *drawn: audit(*drawn)["p_value"], 20
        )
        row(kind, f"{np.isfinite(p).sum():,}", f"{np.mean(p <= ALPHA):.4f}", np.sum(p <= 1e-4))


def true_correlation(make):
    return audit(*make(np.random.default_rng(0)))["correlation"].item()


def intervals(arguments):
    heading("Table", "Correlation", "Coverage")
    sloped = {name: lambda n, make=make: make(0.4, n) for name, make in tables.SLOPED.items()}
    for name, make in (sloped | tables.CURVED).items():
        truth = true_correlation(make(2 * LARGE))
        ends = repeat(
            name,
            make(1000),
            lambda *drawn: audit(*drawn).loc[0, ["correlation_low", "correlation_high"]],
            arguments.repeats // 2,
        )
        row(name, f"{truth:.2f}", f"{np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1])):.3f}")


def detectable(arguments):
    heading("Table", "`detectable`", "Found")
    for name, make in tables.SLOPED.items():
        # At this level, a cell stands as it would among 100 under the default correction.
        for suffix, options in (("", {}), (", α = 0.0001", {"alpha": 1e-4})):

            def cell(table, own, options=options):
                return audit(table, own | options).loc[0, ["detectable", "p_value"]]

            claimed = np.nanmedian(repeat(name, make(0, 1000), cell, 30)[:, 0].astype(float))
            slope = 0.3
            for _ in range(2):
                slope *= claimed / (true_correlation(make(slope, LARGE)) - true_correlation(make(0, LARGE)))
            p = repeat(name, make(slope, 1000), cell, arguments.repeats // 5)[:, 1]
            row(name + suffix, f"{claimed:.3f}", f"{np.mean(p <= options.get('alpha', ALPHA)):.2f}")


PARTS = {part.__name__: part for part in (nulls, tail, peers, conditioned, intervals, detectable)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default, all")
    parser.add_argument("--repeats", type=int, default=400)
    parser.add_argument("--kci-repeats", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    JOBS = arguments.jobs
    for part in arguments.parts or PARTS:
        PARTS[part](arguments)
