"""Error rates, power and speed of `assess`, and its intervals beside fairlearn's bootstrap.

    python benchmarks/assessment.py DATA [PART...]

DATA holds `nih-cxr`. Its patients are a population whose rates are known: samples are drawn from it with replacement.
Needs fairlearn. Times are processor time: set OMP_NUM_THREADS=1.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

import featureuse

SAMPLES = 400
COLUMNS = list("abcd")  # of four levels each: 16 subgroups and 96 crossed ones
JUST = 0.001


class Population:
    """Rows of `patient`, `ill` and `score`, with a threshold that finds 85% of the cases."""

    def __init__(self, rows):
        self.rows = rows.sort_values("patient", ignore_index=True)
        self.sizes = self.rows.groupby("patient").size().to_numpy()
        self.starts = self.sizes.cumsum() - self.sizes
        self.threshold = self.rows["score"][self.rows["ill"] == 1].quantile(0.15)
        self.with_finding = np.flatnonzero(self.rows.groupby("patient")["ill"].max())
        self.without = np.setdiff1d(np.arange(len(self.sizes)), self.with_finding)
        self.truth = self.assessed(self.rows).rates.set_index("measure")["value"]

    def draw(self, rng, patients, among=None, first=0):
        chosen = rng.choice(len(self.sizes) if among is None else among, patients)
        sizes = self.sizes[chosen]
        within = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
        table = self.rows.iloc[np.repeat(self.starts[chosen], sizes) + within].reset_index(drop=True)
        table["patient"] = np.repeat(np.arange(patients) + first, sizes)
        # A patient who is drawn twice must not look like a table that was pasted twice.
        table["score"] *= 1 + 1e-9 * rng.random(len(table))
        return table.assign(**{name: np.repeat(rng.integers(4, size=patients), sizes) for name in COLUMNS})

    def assessed(self, table, **options):
        return featureuse.assess(
            table, label="ill", prediction="score", positive=1, threshold=self.threshold, group="patient", **options
        )


def populations(data):
    root, rng = data / "nih-cxr", np.random.default_rng(0)
    films = pd.read_csv(root / "Data_Entry_2017_v2020.csv").merge(pd.read_csv(root / "preds.csv"))
    found = {
        name: pd.DataFrame(
            {
                "patient": films["Patient ID"],
                "ill": films["Finding Labels"].str.contains(name) * 1,
                "score": films[f"prob_{name}"],
            }
        )
        for name in ("Pneumothorax", "Effusion")
    }
    for name, visits in {
        "Generated, one image": np.ones(60_000, int),
        "Generated, 1 to 5": rng.integers(1, 6, 20_000),
    }.items():
        patient = np.repeat(np.arange(len(visits)), visits)
        ill = (rng.random(len(visits)) < 0.2)[patient] * 1
        noise = (rng.normal(size=len(visits))[patient] + rng.normal(size=len(patient))) / np.sqrt(2)
        found[name] = pd.DataFrame({"patient": patient, "ill": ill, "score": expit(2 * (2 * ill + noise) - 3.4)})
    return {name: Population(rows) for name, rows in found.items()}


def errors(people, patients, rng):
    """Every subgroup has the population's rates, so each lies at its floor: the worst case for both errors."""
    rates = people.truth[["sensitivity", "specificity"]]
    accepted = failed = 0
    for _ in range(SAMPLES):
        table = people.draw(rng, patients)
        accepted += people.assessed(table, require={"sensitivity": rates["sensitivity"] + JUST}).outcome.startswith(
            "met"
        )
        failed += people.assessed(table, by=COLUMNS, require=(rates - JUST).to_dict()).outcome == "not met"
    return {"accepted, just under": accepted / SAMPLES, "failed, just over": failed / SAMPLES}


def fall(people, rng):
    """One crossed group, of 200 patients with the finding, falls from 85% to 65%. The floor is 80%, or 85%."""
    caught = dict.fromkeys(["against the old version", "floor 80%", "floor 85%"], 0)
    for _ in range(samples := SAMPLES // 2):
        table = pd.concat(
            [people.draw(rng, 3200, people.with_finding), people.draw(rng, 800, people.without, 3200)],
            ignore_index=True,
        )
        table["a"], table["b"] = divmod(table["patient"] % 16, 4)
        lost = (table["a"] + table["b"] == 0) & (table["ill"] == 1) & (rng.random(len(table)) < 20 / 85)
        table = table.assign(old=table["score"], score=table["score"].mask(lost, table["score"] * 1e-6))
        asked = {"against": "old"}, {"require": {"sensitivity": 0.8}}, {"require": {"sensitivity": 0.85 - JUST}}
        for name, options in zip(caught, asked, strict=True):
            caught[name] += (people.assessed(table, by=COLUMNS, **options).outcome == "not met") / samples
    return caught


def settling(people, rng):
    """Floors lie up to 10 points either side of the truth. The cases asked for are added, and it is assessed again."""
    settled, cases_a_patient = [], people.rows["ill"].sum() / len(people.sizes)
    while len(settled) < SAMPLES // 4:
        require = {"sensitivity": people.truth["sensitivity"] + rng.uniform(-0.1, 0.1)}
        table = people.draw(rng, patients := round(rng.choice([40, 80, 160]) / cases_a_patient))
        first = people.assessed(table, require=require)
        if first.outcome == "undecided" and (needed := first.rates["needed"].max()) > 0:
            more = people.draw(rng, int(needed / cases_a_patient * 1.3) + 50, first=patients)
            last = more["patient"][more["ill"].cumsum() <= needed].max()
            grown = pd.concat([table, more[more["patient"] <= last]], ignore_index=True)
            settled.append(
                (people.assessed(grown, require=require).outcome != "undecided", needed / table["ill"].sum())
            )
    return {
        "settled": np.mean([done for done, _ in settled]),
        "median growth": 1 + np.median([size for _, size in settled]),
    }


def coverage(people, patients, rng):
    older = people.rows["score"] * np.exp(rng.normal(size=len(people.rows)) / 2)
    people = Population(people.rows.assign(old=older.clip(upper=1)))
    options, covered = {"against": "old", "prevalence": 0.02}, []
    truth = people.assessed(people.rows, **options).rates.set_index("measure")["value"]
    for _ in range(SAMPLES):
        rates = people.assessed(people.draw(rng, patients), **options).rates.set_index("measure").dropna(subset="value")
        covered.append(((rates["low"] <= truth[rates.index]) & (truth[rates.index] <= rates["high"])) * 1.0)
    return pd.DataFrame(covered).mean().drop(["prevalence", "flagged"])


def planned(rng):
    """The share of studies of the planned size that are "met", in two subgroups with two images a patient."""
    floors, expected = {"sensitivity": 0.8, "specificity": 0.6}, {"sensitivity": 0.9, "specificity": 0.7}
    patients = featureuse.plan(floors, expected=expected, prevalence=0.2, subgroups=2, images_per_patient=2)[
        "patients"
    ].max()
    patient, met = np.repeat(np.arange(patients), 2), 0
    for _ in range(SAMPLES):
        ill = (rng.random(patients) < 0.2)[patient] * 1
        # Half of the patients repeat their first image's error, which is an intraclass correlation of 0.5.
        noise = np.where(
            (rng.random(patients) < 0.5)[patient], rng.normal(size=patients)[patient], rng.normal(size=len(patient))
        )
        score = noise + np.where(ill, ndtri(0.9), -ndtri(0.7)) + 1e-6 * rng.normal(size=len(patient))
        table = pd.DataFrame({"patient": patient, "ill": ill, "score": score, "sex": patient % 2})
        met += bool(
            featureuse.assess(table, label="ill", prediction="score", group="patient", by="sex", require=floors)
        )
    return patients, met / SAMPLES


def seconds(work, repeats=5):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def speed(people, rng):
    table = people.draw(rng, 40_000).head(100_000)
    table = table.assign(e=rng.integers(4, size=len(table)), f=rng.integers(2, size=len(table)))
    by = [*COLUMNS, "e", "f"]

    def assess():
        return people.assessed(table, by=by, require={"sensitivity": 0.8, "specificity": 0.5}).rates

    audit = seconds(lambda: featureuse.audit(table, label="ill", predictions="score", features=by, group="patient"))
    own, subgroups = seconds(assess), assess()["subgroup"].nunique()
    print(f"{len(table):,} rows, {subgroups} subgroups: {own:.2f} s, which is {own / audit:.1f} times their audit's")


def beside_fairlearn(people, rng):
    """Its best input: only the cases, 200 resamples, and a plain mean in place of scikit-learn's recall."""
    from fairlearn.metrics import MetricFrame

    def bootstrap(table, resamples):
        cases = table[table["ill"] == 1]
        found = (cases["score"] >= people.threshold).to_numpy()
        frame = MetricFrame(
            metrics=lambda _, called: np.mean(called),
            y_true=found,
            y_pred=found,
            sensitive_features=cases["a"],
            n_boot=resamples,
            ci_quantiles=[0.025, 0.975],
            random_state=0,
        )
        return pd.DataFrame(dict(zip(["low", "high"], frame.by_group_ci, strict=True)))

    def own(table):
        return people.assessed(table, by="a").rates.query("measure == 'sensitivity' and kind == 'group'")

    truth, tables = people.truth["sensitivity"], [people.draw(rng, 3000) for _ in range(50)]
    for name, method in {"FeatureUse": own, "fairlearn": lambda table: bootstrap(table, 200)}.items():
        start = time.process_time()
        ends = pd.concat([method(table)[["low", "high"]] for table in tables])
        covered, took = (
            ((ends["low"] <= truth) & (truth <= ends["high"])).mean(),
            (time.process_time() - start) / len(tables),
        )
        print(
            f"  {name}: covers {covered:.0%}, {100 * (ends['high'] - ends['low']).mean():.0f} points wide, {took:.3f} s"
        )


def show_errors(everyone, rng):
    designs = [(name, patients) for name in everyone for patients in (600, 4000)]
    print(pd.DataFrame({design: errors(everyone[design[0]], design[1], rng) for design in designs}).T.round(3))


def show_each(work):
    return lambda everyone, rng: print(pd.DataFrame({name: work(one, rng) for name, one in everyone.items()}).round(3))


def show_peer(everyone, rng):
    for title in ("Pneumothorax", "Generated, one image"):
        print(title)
        beside_fairlearn(everyone[title], rng)


PARTS = {
    "speed": lambda everyone, rng: speed(everyone["Generated, 1 to 5"], rng),
    "errors": show_errors,
    "fall": show_each(fall),
    "settling": show_each(settling),
    "coverage": show_each(lambda people, rng: coverage(people, 1000, rng)),
    "plan": lambda _, rng: print("A plan of {:,} patients is met in {:.0%} of studies".format(*planned(rng))),
    "peer": show_peer,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    pd.set_option("display.width", 200, "display.max_columns", 20)
    known = populations(Path(sys.argv[1]))
    for part in sys.argv[2:] or PARTS:
        PARTS[part](known, np.random.default_rng(0))
