"""The manual's commands and snippets work."""

import re
import runpy
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from featureuse.features.scorers import SCORERS
from featureuse.training import pairs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", ["README.md", *(pytest.param(page, marks=pytest.mark.slow) for page in ("docs/cli.md", "docs/api.md"))]
)
def test_commands_and_snippets(page, study, cli, capsys, monkeypatch):
    # Whether training on pairs fixes anything is for test_fixing.py.
    monkeypatch.setattr(pairs, "SCHEDULE", replace(pairs.SCHEDULE, epochs=1, least_steps=2, most_steps=2))
    monkeypatch.chdir(study.folder.rename(study.folder.with_name("demo")).parent)
    lines = "".join(blocks(ROOT / page, "sh")).splitlines()
    commands = [
        line
        for line in lines
        if re.match(
            "featureuse (audit|assess|plan|forecast|score|predict|explain|attack|stress-test|debias|report)", line
        )
    ]
    snippets = blocks(ROOT / page, "python")
    assert commands or snippets
    for command in commands:
        code, _, error = cli(*shlex.split(command)[1:])
        assert code == 0, error
    for snippet in snippets:
        exec(snippet, {})
        assert capsys.readouterr().out


@pytest.mark.slow
def test_the_tutorial_goes_from_files_to_a_report(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(example / "files", "demo/files")
    exec("".join(blocks(ROOT / "docs" / "tutorial.md", "python")), {})
    assert "Not met." in capsys.readouterr().out
    assert "It breaks under patch share" in Path("report.html").read_text(encoding="utf-8")
    assert "Patch share" in Path("matrix.svg").read_text(encoding="utf-8")


@pytest.mark.small_example
def test_a_study_written_in_format_1_runs(study, cli):
    (study.folder / "study.toml").write_text(blocks(ROOT / "docs" / "study-format.md", "toml")[0], encoding="utf-8")
    scores = pd.read_csv(study.folder / "results" / "samples.csv")[["image_id", "shortcut:nevus"]]
    scores.set_axis(["id", "nevus_score"], axis=1).to_csv(study.folder / "files" / "closed.csv", index=False)
    code, _, error = cli("run", study.folder)
    assert code == 0, error
    assert set(pd.read_csv(study.folder / "results" / "verdicts.csv")["model"]) == {"fair", "closed", "both"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', page.read_text(encoding="utf-8")):
        name, _, anchor = target.partition("#")
        file = page.parent / name if name else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in headings], target


def test_the_reference_is_that_of_the_code():
    for page, text in runpy.run_path(ROOT / "scripts" / "write_reference.py")["pages"]().items():
        assert page.read_text(encoding="utf-8") == text, "Run scripts/write_reference.py."


def test_every_scorer_is_described():
    page = (ROOT / "docs" / "features.md").read_text(encoding="utf-8")
    assert [name for name in SCORERS if f"`{name}`" not in page] == []
