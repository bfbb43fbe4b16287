import pandas as pd
import pytest

from featureuse import InputError
from featureuse.data import proposals
from featureuse.data.ids import match_ids
from featureuse.data.join import join
from featureuse.data.labels import read_labels
from featureuse.data.tables import Table

META = Table("meta", pd.DataFrame({"image": ["a", "b", "c"], "dx": ["nv", "mel", "mel"]}))


@pytest.mark.parametrize(
    ("wanted", "offered", "expected"),
    [
        (["a", "b"], ["b", "a", "c"], [1, 0]),
        (["ISIC_1", "ISIC_2"], ["data\\test\\isic_2.JPG", "x/ISIC_1.png"], [1, 0]),
        (["001", "002"], [2.0, 1.0], [1, 0]),
        (["mel/1", "nv/1"], ["data/nv/1.jpg", "data/mel/1.jpg"], [1, 0]),
        (["1"], ["mel/1", "nv/1"], [-1]),
        (["mel/1", "nv/1"], ["1"], [-1, -1]),
        (["a", "A"], ["A"], [-1, 0]),
        ([None, "a"], ["a", None], [-1, 0]),
    ],
)
def test_ids_match_loosely_only_where_that_is_unambiguous(wanted, offered, expected):
    assert match_ids(pd.Series(wanted), pd.Series(offered)).tolist() == expected


def test_unmatched_rows_are_kept_and_counted_by_label():
    scores = Table("scores", pd.DataFrame({"file": ["c.jpg", "a.jpg", "z.jpg"], "p": [0.9, 0.1, 0.5]}))
    joined = join([META, scores], ["image", "file"])
    assert joined.frame["p"].fillna(-1).tolist() == [0.1, -1, 0.9, 0.5]
    counts = joined.unmatched(joined.frame["dx"]).set_index("label")
    assert counts["not in scores"].to_dict() == {"(no label)": 0, "mel": 1, "nv": 0}


def test_columns_that_disagree_must_be_chosen_between():
    other = Table("other", pd.DataFrame({"image": ["a", "b"], "dx": ["NV", "scc"]}))
    joined = join([META, other], ["image", "image"])
    with pytest.raises(InputError, match=r"1 rows\. Choose 'meta:dx' or 'other:dx'"):
        joined.resolve("dx")
    assert joined.frame[joined.resolve("other:dx")][1] == "scc"
    assert join([META, other], ["image", "image"], {"dx": "meta"}).frame["dx"].tolist() == ["nv", "mel", "mel"]


def test_columns_that_agree_merge_under_one_spelling():
    other = Table("other", pd.DataFrame({"image": ["a", "z"], "dx": ["NV", "NV"]}))
    assert join([META, other], ["image", "image"]).frame["dx"].tolist() == ["nv", "mel", "mel", "nv"]


@pytest.mark.parametrize(("ids", "message"), [(["x", "y"], "No id of 'other'"), (["a", "a"], "repeats 'a'")])
def test_ids_that_cannot_join(ids, message):
    with pytest.raises(InputError, match=message):
        join([META, Table("other", pd.DataFrame({"image": ids, "age": [30, 40]}))], ["image", "image"])


def test_proposals(table):
    meta = table.assign(counter=range(600), lesion_id=table.index // 2, age=table.index % 70, dx_type=table.index % 2)
    scores = pd.DataFrame({"row": range(600), "hash": "h" + table["id"], "picture": table["id"][::-1].array + ".jpg"})
    assert proposals.propose_ids([meta, scores]) == ["id", "picture"]
    assert proposals.propose_label(meta) == ["dx"]
    assert proposals.propose_label(pd.get_dummies(table["dx"], dtype=int)) == ["bkl", "mel", "nv"]
    assert proposals.group_columns(meta, read_labels(meta, ["dx"]).codes) == ["lesion_id"]
    assert proposals.score_columns(meta, ["mel", "nv"]) == ["net:mel"]


@pytest.mark.parametrize(
    ("columns", "scores"),
    [
        (["patch_share"], []),
        (["tilt", "age", "sex"], []),
        (["patch_share", "prob", "age"], ["prob"]),
        (["resnet"], ["resnet"]),
    ],
)
def test_a_fraction_is_not_always_a_score(columns, scores):
    values = {name: [0.2, 0.7] if name not in ("age", "sex") else [30, 40] for name in columns}
    assert proposals.score_columns(pd.DataFrame({"id": ["a", "b"], "dx": "nv", **values}), ["nv"]) == scores
