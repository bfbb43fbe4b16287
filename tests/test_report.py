"""The report, as a file and in a browser."""

import re
import zipfile

import pandas as pd
import pytest

import featureuse
from browsing import CHROMIUM, dashboard
from featureuse._base.files import file_hash

NAME = "</script><img src=http://localhost:1/x onerror=document.title='run'>"


@pytest.fixture
def reported(study, cli, tmp_path):
    path = study.folder / "files" / "metadata.csv"
    pd.read_csv(path).rename(columns={"patch_share": NAME}).to_csv(path, index=False)
    with study.editing() as settings:
        settings.features[0].name = settings.name = NAME
    featureuse.Study(study.folder).analyse("intervention", model="shortcut", target="nevus", images=8)
    code, _, error = cli("report", study.folder, "--tables", tmp_path / "tables.zip")
    assert code == 0, error
    return study.folder / "results" / "report.html"


def test_it_holds_the_results_and_images_only_when_asked(reported, study, cli, tmp_path):
    text = reported.read_text(encoding="utf-8")
    for part in (
        "Cost to patients",
        "Paste a patch",
        "At a threshold of 0.5",
        "Benjamini-Hochberg",
        file_hash(study.folder / "files" / "fair.safetensors"),
    ):
        assert part in text
    assert "<figure>" not in text and "IMG_0" not in text
    cli("report", study.folder, "--images")
    assert "Images for shortcut" in reported.read_text(encoding="utf-8")
    with zipfile.ZipFile(tmp_path / "tables.zip") as archive:
        assert "beyond tolerance" in set(pd.read_csv(archive.open("verdicts.csv"))["gate"])
        assert any(name.endswith("/change-by-strength.csv") for name in archive.namelist())


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_it_draws_offline_and_text_stays_text(reported):
    with dashboard("about:blank", settle=False) as user:
        user.page.goto(reported.as_uri())
        assert user.page.locator(".js-plotly-plot .point").count() > 100
        assert user.page.title() == user.page.locator("h1").inner_text() == NAME
        assert user.requests == [reported.as_uri()]
        user.page.evaluate("document.querySelectorAll('body > :not(.sheet)').forEach(part => part.remove())")
        assert len(re.findall(rb"/Type\s*/Page\b", user.page.pdf(prefer_css_page_size=True))) == 2  # one for each model
