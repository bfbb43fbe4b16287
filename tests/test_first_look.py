"""A long run shows what its first sample says, and ends as it would have without."""

import numpy as np
import pandas as pd
import pytest

from featureuse._base.errors import Cancelled
from featureuse._base.progress import silent
from featureuse.runner.run import run
from featureuse.study import first_sample
from featureuse.study.snapshot import snapshot
from pages import Page

ROWS = 150


@pytest.fixture
def interrupted(study, monkeypatch):
    """As soon as the sample is done."""
    monkeypatch.setattr(first_sample, "WORTH_IT", ROWS)
    monkeypatch.setattr(first_sample, "FIRST_ROWS", ROWS)
    for part in (study.folder / "cache").glob("*/*.parquet"):
        part.unlink()

    def stop(step, done, total):
        if step == "Running the models":
            raise Cancelled

    with pytest.raises(Cancelled):
        run(study, stop)
    return study


def test_the_shortcut_is_named_before_the_run_ends_and_nothing_is_judged(interrupted, example):
    state = snapshot(interrupted)
    rows = first_sample.first_sample(state)
    assert state.pending
    assert np.ptp(np.bincount(state.dataset.labels.codes[rows])) < ROWS / 5
    assert len(set(state.groups[rows]) & set(state.groups[~rows])) <= 1

    said = Page(interrupted.folder, "results").text
    assert "provisional" in said
    assert "follows mostly patch share" in said.partition("“shortcut”")[2].partition("“fair”")[0]
    assert not any(outcome in said.lower() for outcome in ("not met", "gate"))

    run(interrupted, silent)
    ours, theirs = (pd.read_csv(folder / "results" / "verdicts.csv") for folder in (interrupted.folder, example))
    pd.testing.assert_frame_equal(ours[["verdict", "strength"]], theirs[["verdict", "strength"]], atol=1e-4)
    assert "provisional" not in Page(interrupted.folder, "results").text
