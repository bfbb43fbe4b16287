import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from featureuse import InputError
from featureuse.data.export import csv_bytes
from featureuse.data.kinds import infer_kind, read_column
from featureuse.data.tables import NoHeader, read_table

CLEAN = "id,dx,age,score\n001,nävus,45,0.25\n002,mel,,0.5\n010,nävus,60,1e-3\n"
EXPECTED = pd.DataFrame(
    {"id": ["001", "002", "010"], "dx": ["nävus", "mel", "nävus"], "age": [45, np.nan, 60], "score": [0.25, 0.5, 0.001]}
)


def read(tmp_path, content, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        "Lesions, March\n\n" + CLEAN,
        "Lesions,,,\n,,,\n" + CLEAN + ",,,\n",
        CLEAN.replace("mel,,", "mel,unknown,"),
        CLEAN.replace("010,nävus", "010,NÄVUS"),
        CLEAN.replace("0.25", "25%"),
        CLEAN.replace("\n", ",\n"),
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, content):
    pd.testing.assert_frame_equal(read(tmp_path, content).frame, EXPECTED)


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_workbooks_and_parquet(tmp_path, suffix):
    path = tmp_path / f"table{suffix}"
    (EXPECTED.to_excel if suffix == ".xlsx" else EXPECTED.to_parquet)(path, index=False)
    pd.testing.assert_frame_equal(read_table(path).frame, EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\nx,1\ny,2\nz,3,4\n", "Row 4"),
        ('a,b\nx,"1\ny,2\nz,3\n', "never closed"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\x0d\x81", "not text"),
    ],
)
def test_a_broken_table_names_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_utf_8_is_never_taken_for_another_encoding(tmp_path):
    assert read(tmp_path, "id,site\n1,哼臼矾阑哼臼矾阑\n").frame["site"].item() == "哼臼矾阑哼臼矾阑"


def test_dates_are_ordered(tmp_path):
    dates = read(tmp_path, "id,seen\na,2024-03-01\nb,\nc,2024-02-28\n").frame["seen"]
    np.testing.assert_array_equal(read_column(dates).values, [2, np.nan, 0])


def test_a_missing_header_is_asked_about(tmp_path):
    content = "a,0.25,0.7\nb,0.5,0.1\nc,0.1,0.2\n"
    with pytest.raises(NoHeader):
        read(tmp_path, content)
    assert read(tmp_path, content, header=False).frame["column_2"].tolist() == [0.25, 0.5, 0.1]
    assert list(read(tmp_path, "id,0,1\nb,0.5,0.1\nc,0.1,0.2\n").frame) == ["id", "0", "1"]


def test_numbers_with_two_readings_are_not_guessed(tmp_path):
    with pytest.raises(InputError, match="more than one way"):
        read_column(read(tmp_path, "id;x\na;1,234\nb;2,500\n").frame["x"], "numeric")
    assert read(tmp_path, "id;x;y\na;1,234;0,5\nb;2,500;1\n").frame["x"].tolist() == [1.234, 2.5]


def test_a_word_among_numbers_is_named_and_does_not_make_a_category():
    ages = pd.Series([*map(str, range(20, 60)), ">90"], name="age")
    with pytest.raises(InputError, match="'>90'"):
        read_column(ages)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("x", [0.5, 1.5], "numeric"),
        ("x", [0, 1, 2], "ordinal"),
        ("x", [True, False], "ordinal"),
        ("x", ["1", "2"], "category"),
        ("orientation", [10.5, 170.0], "angle:180"),
        ("orientation", ["left", "right"], "category"),
    ],
)
def test_kinds(name, values, kind):
    assert infer_kind(pd.Series(values, name=name)) == kind


def test_exported_text_cannot_run_as_a_formula():
    frame = pd.DataFrame({"=name": ["=1+1", "@SUM(A1)", "-2+3", "-2", "fine", None], "x": -1.5})
    written = pd.read_csv(io.BytesIO(csv_bytes(frame)))
    assert written["'=name"].fillna("").tolist() == ["'=1+1", "'@SUM(A1)", "'-2+3", "-2", "fine", ""]
    assert (written["x"] == -1.5).all()


@given(st.lists(st.floats(-1e15, 1e15, allow_nan=False), min_size=1, max_size=20))
def test_numbers_survive_export_and_reading(tmp_path_factory, numbers):
    frame = pd.DataFrame({"id": "a", "x": numbers})
    assert read(tmp_path_factory.getbasetemp(), csv_bytes(frame)).frame["x"].tolist() == numbers


def test_repeated_names_are_one_column_only_where_they_are_equal(tmp_path):
    (tmp_path / "t.csv").write_text("id,age,id,dx,dx\na,1,a,x,y\nb,2,b,y,y\n", encoding="utf-8")
    table = read_table(tmp_path / "t.csv")
    assert table.frame.to_dict("list") == {"id": ["a", "b"], "age": [1, 2], "dx (1)": ["x", "y"], "dx (2)": ["y", "y"]}
    assert len(table.notes) == 2


def test_lists_and_records_in_parquet(tmp_path):
    nested = {
        "found": [["mass", "edema"], [], None],
        "p": [[0.25, 0.75], [1.0, 0.0], None],
        "image": [{"bytes": b"\x89PNG", "path": name} for name in "abc"],
        "embedding": [[0.5] * 512] * 3,
    }
    pd.DataFrame(nested).to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert table.frame.head(2).to_dict("list") == {
        "found": ["mass|edema", "none"],
        "p_0": [0.25, 1.0],
        "p_1": [0.75, 0.0],
        "image.path": ["a", "b"],
    }
    assert "'embedding' is left out" in table.notes[-1]


def test_gzip_and_json_lines_give_the_plain_table(tmp_path):
    frame = pd.DataFrame({"id": ["007", "010", "é"], "dx": ["mel", None, "nv"], "score": [0.25, 1e-12, None]})
    frame.to_csv(tmp_path / "plain.csv", index=False)
    frame.to_csv(tmp_path / "packed.csv.gz", index=False)
    frame.to_json(tmp_path / "lines.jsonl", orient="records", lines=True, double_precision=15)
    plain, *others = (read_table(tmp_path / name).frame for name in ("plain.csv", "packed.csv.gz", "lines.jsonl"))
    assert all(other.equals(plain) for other in others)


def test_what_json_nests_gets_its_own_column(tmp_path):
    line = '{"instance": {"file": "a.png"}, "prediction": [0.2, 0.8], "tags": ["edema", "mass"]}'
    (tmp_path / "nested.jsonl").write_text(line, encoding="utf-8")
    expected = {"instance.file": "a.png", "prediction_0": 0.2, "prediction_1": 0.8, "tags": "edema|mass"}
    assert read_table(tmp_path / "nested.jsonl").frame.iloc[0].to_dict() == expected


@pytest.mark.parametrize(("name", "cause"), [("a.csv.gz", "not a whole gzip file"), ("a.jsonl", "Line 2 of")])
def test_a_damaged_archive_or_line_is_named(tmp_path, name, cause):
    (tmp_path / name).write_text('{"id": 1}\n{"id": ', encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / name)
