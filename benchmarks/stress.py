"""What the stress test finds in real models, how long it takes, and how often it fails a sound model.

    python benchmarks/stress.py DATA [PART...]

DATA holds `ham10000`, `ham10000-patched` and `models`. Times are wall time.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import featureuse
import patched
from featureuse.analyses.confirming.stress_test import CHECKS_AN_EDIT
from featureuse.analyses.confirming.stress_wording import by_edit
from featureuse.analyses.confirming.tally import MOST_IMAGES
from featureuse.analyses.task import Task
from featureuse.evaluation import stopping
from featureuse.evaluation.criteria import UNDECIDED

EDITS, RUNS, MARGIN = 17, 300, 0.05


def timed(study: featureuse.Study, model: str) -> None:
    scores, forward, published = Task.scores, [], []

    def scoring(task, network, images):
        began = time.perf_counter()
        found = scores(task, network, images)
        forward.append((time.perf_counter() - began, len(found)))
        return found

    start = time.perf_counter()
    with (
        patch.object(Task, "scores", scoring),
        patch.object(Task, "publish", lambda *_: published.append(time.perf_counter() - start)),
    ):
        rates = study.analyse("stress_test", model=model).rates
    whole, (passes, images) = time.perf_counter() - start, np.sum(forward, axis=0)
    print(
        f"{model}: first finding after {published[0]:.0f} s, all after {whole:.0f} s, which is {whole / passes:.2f} "
        f"times the scoring of its {images:,.0f} images"
    )
    shown = ["title", "size", "measure", "before", "value", "low", "high", "images", "evidence"]
    pale = rates.query("edit == 'contrast' and strength < 0 and measure == 'sensitivity'")
    print(pd.concat([by_edit(rates), pale])[shown].round(2).to_string(index=False))


def checkpoints(data: Path, folder: Path) -> None:
    study = patched.study(data, folder, ["shortcut", "fair"])
    for model in ("shortcut", "fair"):
        timed(study, model)


def false_failures(*_: Path) -> None:
    """Every edit flips decisions both ways, and loses nothing or exactly the margin. Any look can fail the model."""
    rng, sizes = np.random.default_rng(0), stopping.looks(MOST_IMAGES)
    checks, groups = EDITS * CHECKS_AN_EDIT * (len(stopping.LOOKS) + 1), np.arange(MOST_IMAGES)

    def settled(loss: float, turned: float) -> str:
        chance = rng.random(MOST_IMAGES)
        before, after = chance >= turned, (chance < turned) | (chance >= 2 * turned + loss)
        for size in sizes:
            part = stopping.LAST_PART if size == MOST_IMAGES else stopping.EARLY_PART
            found = stopping.look(before[:size], after[:size], groups[:size], MARGIN, part=part, checks=checks)
            if found.evidence != UNDECIDED:
                break
        return found.evidence

    for loss, turned in ((0, 0.005), (0, 0.025), (MARGIN, 0), (MARGIN, 0.025)):
        runs = np.array([[settled(loss, turned) for _ in range(EDITS * CHECKS_AN_EDIT)] for _ in range(RUNS)])
        print(
            f"Loses {loss:.0%}, and {2 * turned:.0%} flip besides: failed in "
            f"{(runs == stopping.BEYOND).any(axis=1).mean():.1%} of runs. Shown within the margin: "
            f"{(runs == stopping.WITHIN).mean():.1%} of checks"
        )


PARTS = {"checkpoints": checkpoints, "false_failures": false_failures}

if __name__ == "__main__":
    warnings.simplefilter("ignore", featureuse.AuditWarning)
    for name in sys.argv[2:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](Path(sys.argv[1]).resolve(), Path(scratch) / "study")
