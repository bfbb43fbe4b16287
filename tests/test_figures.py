"""Charts as files, with every label whole."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from PIL import Image

import featureuse
from browsing import dashboard, needs_chromium
from featureuse import InputError
from featureuse.figures.export import write_figures

pytestmark = [pytest.mark.slow, needs_chromium]
LONG = "Actinic keratosis and intraepithelial carcinoma (Bowen's disease)"
# The texts of an SVG that reach beyond it, and the pairs of labels that print over each other.
FAULTS = """() => {
  const page = document.documentElement.getBoundingClientRect();
  const texts = [...document.querySelectorAll("text")].filter((text) => text.textContent.trim());
  const boxes = texts.map((text) => text.getBoundingClientRect());
  const faults = texts.filter((_, i) => boxes[i].left < page.left - 1 || boxes[i].top < page.top - 1
    || boxes[i].right > page.right + 1 || boxes[i].bottom > page.bottom + 1).map((text) => text.textContent);
  const level = (text) => !/rotate\\(-?[1-9]/.test(text.getAttribute("transform") || "");
  texts.forEach((a, i) => texts.slice(0, i).forEach((b, j) => {
    const [p, q] = [boxes[i], boxes[j]];
    if (level(a) && level(b) && Math.min(p.right, q.right) - Math.max(p.left, q.left) > 2
      && Math.min(p.bottom, q.bottom) - Math.max(p.top, q.top) > 4) faults.push(a.textContent + " / " + b.textContent);
  }));
  return faults;
}"""


def faults_in(files):
    with dashboard("about:blank", settle=False) as user:
        for file in files:
            assert "…" not in file.read_text(encoding="utf-8")
            user.page.goto(file.as_uri())
            yield from ((file.name, fault) for fault in user.page.evaluate(FAULTS))


def test_long_names_stay_whole(tmp_path):
    rng, classes = np.random.default_rng(0), [LONG, "Dermatofibroma", "mel", "nv", LONG[:30], "vasc", LONG[5:]]
    models = ["a model with a long name, penalty 16", "b", "shortcut", "fair"]
    table = pd.DataFrame(
        rng.normal(size=(700, 28)), columns=[f"{model}:{name}" for model in models for name in classes]
    )
    scores = list(table)
    table = table.assign(
        dx=rng.choice(classes, 700), site=rng.choice([LONG, *"abcde"], 700), **{LONG: table.sum(axis=1)}
    )
    result = featureuse.audit(table, label="dx", predictions=scores, features=[LONG, "site"])
    figures = {
        "all": result.plot(),
        "one": result.plot(scores[:1]),
        "few": result.plot(scores[5:9]),
        "numbers": result.plot_cell(scores[0], LONG),
        "categories": result.plot_cell(scores[0], "site"),
    }
    assert list(faults_in(write_figures(figures.items(), tmp_path, ["svg"]))) == []


def test_the_report_writes_every_chart(released, cli, tmp_path):
    code, _, error = cli("report", released, "--images", "--figures", tmp_path / "figures")
    assert code == 0, error
    charts = (released / "results" / "report.html").read_text(encoding="utf-8").count('class="chart"')
    vectors, pictures = (sorted((tmp_path / "figures").glob(f"*.{kind}")) for kind in ("svg", "png"))
    assert len(vectors) == len(pictures) == charts > 10
    assert min(Image.open(file).width for file in pictures) >= 2399
    assert list(faults_in(vectors)) == []


def test_a_browser_that_does_not_start_is_named(tmp_path, monkeypatch):
    (browser := tmp_path / "browser").write_text("#!/bin/sh\nexit 1\n", encoding="utf-8")
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER_PATH", str(browser))
    with pytest.raises(InputError, match="needs Chrome, Chromium or Edge"):
        write_figures([("empty", go.Figure())], tmp_path)
