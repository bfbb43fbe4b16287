"""A long run shows what its first sample says, and ends as it would have without."""

import numpy as np
import pandas as pd
import pytest

from featureuse._base.errors import Cancelled
from featureuse._base.progress import silent
from featureuse.report.files import sheets_bytes
from featureuse.runner.run import run
from featureuse.study import precision, work_order
from featureuse.study.snapshot import snapshot
from pages import Page

ROWS = 150


@pytest.fixture
def interrupted(study, monkeypatch):
    """As soon as the sample is done."""
    monkeypatch.setattr(work_order, "WORTH_IT", ROWS)
    monkeypatch.setattr(work_order, "LOOKS", (20, ROWS))
    for part in (study.folder / "cache").glob("*/*.parquet"):
        part.unlink()

    def stop(step, done, total):
        if step == "Running the models" and done >= ROWS:
            raise Cancelled

    with pytest.raises(Cancelled):
        run(study, stop)
    return study


def test_the_shortcut_is_named_before_the_run_ends_and_nothing_is_judged(interrupted, example):
    state = snapshot(interrupted)
    rows = np.isin(np.arange(len(state.rows)), work_order.looks(state)[-1])
    assert state.pending
    assert np.ptp(np.bincount(state.dataset.labels.codes[rows])) < ROWS / 5
    assert len(set(state.groups[rows]) & set(state.groups[~rows])) <= 1

    said = Page(interrupted.folder, "results").text
    assert "provisional" in said and f"From {ROWS} of" in said and "Not yet measured" not in said
    assert "follows mostly patch share" in said.partition("“shortcut”")[2].partition("“fair”")[0]
    assert not any(outcome in said.lower() for outcome in ("not met", "gate"))

    run(interrupted, silent)
    ours, theirs = (pd.read_csv(folder / "results" / "verdicts.csv") for folder in (interrupted.folder, example))
    pd.testing.assert_frame_equal(ours[["verdict", "strength"]], theirs[["verdict", "strength"]], atol=1e-4)
    assert "provisional" not in Page(interrupted.folder, "results").text


@pytest.mark.parametrize(("saving", "refusal"), [(0.99, None), (0.11, "too near its end"), (0, "is no faster")])
def test_bfloat16_is_offered_where_it_is_faster(interrupted, monkeypatch, saving, refusal):
    monkeypatch.setattr(precision, "MOST_SAVING", 1)
    monkeypatch.setattr(precision, "WORTH_IT", 1)
    monkeypatch.setattr(precision, "TRIED", ROWS)
    monkeypatch.setattr(precision, "processor_has_bfloat16", lambda: True)
    monkeypatch.setattr("featureuse_ui.session.compute", lambda _: None)
    scored = precision._scored

    def with_three_changes(study, model, images):
        """Rounding and its speed depend on the processor."""
        scores, _ = scored(study, snapshot(study).settings.model(model.name), images)
        if model.network.precision == "float32":
            return scores, 1
        surest = np.argsort(-scores.max(axis=1))[:3]
        scores[surest] = scores[surest, ::-1]
        return scores, 1 - saving

    monkeypatch.setattr(precision, "_scored", with_three_changes)
    page = Page(interrupted.folder, "results").click("Try that on a few images")
    if refusal:
        assert refusal in page.text
        assert "Start again with rounded scores" not in [button.label for button in page.app.button]
        return
    assert "99% less time" in page.text and f"changes for 3 of {ROWS} images, and may for up to 6% of all" in page.text
    page.click("Start again with rounded scores")
    assert {network.precision for network in interrupted.settings().networks} == {"bfloat16"}
    run(interrupted, silent)
    assert sheets_bytes(snapshot(interrupted)).count(b"run with rounded scores") == 2
    page.run().click("Undo")
    assert {network.precision for network in interrupted.settings().networks} == {"float32"}
