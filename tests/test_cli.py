import io
import subprocess
import sys

import pandas as pd
import pytest

import featureuse

AUDIT = ["--label", "dx", "--prediction", "net:mel", "--feature", "used", "--feature", "confounded"]


@pytest.fixture
def csv(table, tmp_path):
    table.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def test_audit_equals_the_function(cli, csv, table):
    options = ["--test", "pc", "--test", "rcot", "--seed", "3", "--correction", "holm", "--where", "dx=mel,nv"]
    code, out, _ = cli("audit", csv, *AUDIT, *options, "--unconditional")
    expected = featureuse.audit(
        table[table["dx"] != "bkl"],
        label="dx",
        predictions=["net:mel"],
        features=["used", "confounded"],
        tests=["pc", "rcot"],
        seed=3,
        correction="holm",
    ).verdicts
    verdicts = pd.read_csv(io.StringIO(out))
    assert code == 0
    assert verdicts["p_adjusted"].tolist() == pytest.approx(expected["p_adjusted"].tolist(), abs=0)
    assert verdicts["verdict"].tolist() == ["used", "no evidence"]
    assert verdicts["unconditional_verdict"].tolist() == ["used", "used"]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--feature", "usde"], "Did you mean 'used'?"),
        (["--prediction", "id", "--prediction", "dx"], "column of scores"),
        (["--test", "chi"], "no test 'chi'"),
        (["--alpha", "5"], "between 0 and 1"),
        (["--kind", "used=circle"], "not a kind"),
        (["--where", "dx=scc"], "No row has dx = scc"),
        (["absent.csv"], "no table at"),
    ],
)
def test_a_mistake_is_one_line_and_exit_code_2(cli, csv, extra, message):
    code, out, error = cli("audit", csv, *AUDIT, *extra)
    assert (code, out) == (2, "")
    assert message in error
    assert error.count("\n") == 1


def test_an_input_is_never_overwritten(cli, csv):
    before = csv.read_bytes()
    assert cli("audit", csv, *AUDIT, "--out", csv)[0] == 2
    assert csv.read_bytes() == before


@pytest.mark.small_example
def test_score_predict_and_audit_chain(cli, example, tmp_path):
    files = example / "files"
    scorers = ["--feature", "border", "--feature", "orientation"]
    assert cli("score", files / "images", "--masks", files / "masks", *scorers, "--out", tmp_path / "a.csv")[0] == 0
    model = ["--model", files / "shortcut.safetensors", "--size", "48", "--classes", "melanoma,nevus"]
    assert cli("predict", files / "images", *model, "--name", "shortcut", "--out", tmp_path / "b.csv")[0] == 0
    tables = [files / "metadata.csv", tmp_path / "a.csv", tmp_path / "b.csv"]
    columns = ["--label", "diagnosis", "--group", "lesion_id", "--prediction", "shortcut:nevus"]
    code, out, _ = cli("audit", *tables, "--id", "image_id", "--id", "id", "--id", "id", *columns, *scorers)
    chained = pd.read_csv(io.StringIO(out)).set_index("feature")
    in_study = pd.read_csv(example / "results" / "verdicts.csv").query("prediction == 'shortcut:nevus'")
    assert code == 0
    assert chained["kind"].tolist() == ["numeric", "angle"]
    assert chained["p_value"].tolist() == pytest.approx(
        in_study.set_index("feature")["p_value"][chained.index], rel=0.01
    )


def test_one_bad_image_or_mask_is_listed_and_stops_nothing(cli, example, lesions):
    (lesions / "images" / "001.png").write_text("not an image", encoding="utf-8")
    (lesions / "masks" / "002_segmentation.png").unlink()
    code, out, error = cli("score", lesions / "images", "--masks", lesions / "masks", "--feature", "color_count")
    assert code == 0
    assert pd.read_csv(io.StringIO(out))["color_count"].isna().tolist() == [False, True, True, False, False, False]
    assert "001: '001.png' is not an image" in error
    assert "002: No mask" in error
    code, out, error = cli("predict", lesions / "images", "--model", example / "files" / "fair.safetensors")
    assert (code, pd.read_csv(io.StringIO(out))["class_0"].isna().sum()) == (0, 1)
    assert "001.png" in error


def test_the_wrong_number_of_classes(cli, example, lesions):
    code, _, error = cli("predict", lesions / "images", "--model", example / "files/fair.safetensors", "--classes", "a")
    assert code == 2
    assert "2 outputs, but 1 class names" in error


@pytest.mark.slow
def test_light_work_never_imports_torch(csv):
    script = f"""
import sys
from featureuse.cli.main import app
app(["--help"], standalone_mode=False)
assert "numpy" not in sys.modules
from streamlit.testing.v1 import AppTest
import featureuse_ui
app(["audit", {str(csv)!r}, *{AUDIT!r}], standalone_mode=False)
screen = AppTest.from_file(featureuse_ui.__path__[0] + "/app.py", default_timeout=60).run()
assert screen.button[0].label == "Run the example", screen.exception
sys.exit("torch" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
