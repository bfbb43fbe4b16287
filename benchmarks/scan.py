"""What the scan finds: planted artefacts, nothing where there is nothing, near-copies, and at what cost.

python benchmarks/scan.py DATA [planted] [nulls] [speed] [copies] [real]

DATA holds `ham10000`, `ham10000-patched`, `models`, `predictions` and `nih-cxr`. Times are processor time: set
OMP_NUM_THREADS=1.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from PIL import Image
from scipy.special import ndtri
from sklearn.metrics import roc_auc_score

import featureuse
from artefacts import ARTEFACTS, planted
from featureuse.models import words_files
from featureuse.models.backbone import backbone
from featureuse.models.predict import predict
from featureuse.study.embeddings import BACKBONE

LESIONS, NULLS, REAL = 800, 50, 1000
EFFECT = 1.05  # in deviations. On a quarter of the images, that is a correlation of 0.41


def barata(data: Path) -> pd.DataFrame:
    scores = pd.read_csv(data / "predictions" / "ham10000-barata.csv").drop(columns=["dx", "isic_id"])
    return pd.read_csv(data / "ham10000" / "HAM10000_metadata.csv").merge(scores.rename(columns={"image": "image_id"}))


def lesions(data: Path) -> pd.DataFrame:
    table = barata(data).drop_duplicates("lesion_id").sample(LESIONS, random_state=1).reset_index(drop=True)
    ranks = table.groupby("dx")["mel"]
    return table[["image_id", "dx"]].assign(score=ndtri((ranks.rank() - 0.5) / ranks.transform("size")))


def written(data: Path, table: pd.DataFrame, folder: Path, kind: str = "", having: np.ndarray | None = None) -> Path:
    rng = np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    for row, name in enumerate(table["image_id"]):
        image = np.asarray(Image.open(data / "ham10000" / "images_200x150" / f"{name}.jpg"))
        image = planted(kind, image, rng) if having is not None and having[row] else image
        Image.fromarray(image).save(folder / f"{name}.png", compress_level=1)
    return folder


def scanned(scratch: Path, table: pd.DataFrame, images: Path) -> featureuse.Study:
    """One study for all trials, so that an image is described once."""
    study = featureuse.Study(scratch / "study", create=True)
    study.add_data(table, label="dx", images=images)
    study.add_model(name="model", columns=["score"], classes=["mel"], trained_on="none")
    return study


def planted_artefacts(data: Path, scratch: Path) -> None:
    table, found = lesions(data), {}
    for seed, kind in enumerate(ARTEFACTS):
        for every in (4, 20):
            having = np.random.default_rng(seed).permutation(LESIONS) < LESIONS / every
            images = written(data, table, scratch / "images", kind, having)
            study = scanned(scratch, table.assign(score=table["score"] + EFFECT * having), images)
            result = study.analyse("scan", names=False)
            aucs = [roc_auc_score(having, result.values[name]) for name in result.candidates["candidate"][:5]]
            found.setdefault(f"1 in {every}", {})[kind] = max(aucs, default=0.5)
    print((aucs := pd.DataFrame(found)).round(2), "Found:", (aucs >= 0.9).sum(), sep="\n")


def nulls(data: Path, scratch: Path) -> None:
    table, rng = lesions(data), np.random.default_rng(0)
    images, reported = written(data, table, scratch / "images"), 0
    for _ in range(NULLS):
        shuffled = table.groupby("dx")["score"].transform(lambda own: rng.permutation(own.to_numpy()))
        study = scanned(scratch, table.assign(score=shuffled + 2 * (table["dx"] == "mel")), images)
        reported += bool(study.analyse("scan", names=False).cards)
    print(f"{reported} of {NULLS} scores that ignore the images get a candidate.")


def speed(data: Path, scratch: Path) -> None:
    table = lesions(data)
    images = written(data, table, scratch / "images")
    featureuse.scan(images, table.head(100), label="dx", predictions="score")  # imports, and the network
    start = time.process_time()
    list(predict([backbone(BACKBONE)], [str(path) for path in images.iterdir()]))
    forward = time.process_time() - start
    words_files.fetch()
    for words in (False, True):
        start = time.process_time()
        with patch.object(words_files, "is_ready", return_value=words):
            featureuse.scan(images, table, label="dx", predictions="score")
        ratio = (time.process_time() - start) / forward
        print(f"{LESIONS} images, {'with' if words else 'no'} names of objects: {ratio:.2f} times the forward passes.")


def copies(data: Path, scratch: Path) -> None:
    table = pd.read_csv(data / "ham10000-patched" / "metadata.csv").set_index("image_id")
    table = table.sort_values("lesion_id").head(REAL)
    study = featureuse.Study(scratch / "copies", create=True)
    study.add_data(table[["dx"]], label="dx", images=data / "ham10000" / "images_200x150")
    pairs = study.analyse("near_copies").pairs
    same = pairs["id"].map(table["lesion_id"]) == pairs["other"].map(table["lesion_id"])
    repeated = table["lesion_id"].duplicated(keep=False).sum()
    linked = len({*pairs["id"][same], *pairs["other"][same]})
    print(
        f"{same.sum()} of {len(pairs)} pairs are of one lesion. They link {linked} of the {repeated} images that "
        "have another."
    )


def real(data: Path, scratch: Path) -> None:
    metadata = pd.read_csv(data / "ham10000-patched" / "metadata.csv")
    table = metadata.merge(pd.read_csv(data / "models" / "reference-scores.csv")).sample(REAL, random_state=0)
    cases = {
        name: (
            data / "ham10000-patched" / "images",
            table,
            "dx",
            [one for one in table if one.startswith(name)],
            "lesion_id",
        )
        for name in ("shortcut", "fair")
    }
    some = barata(data).sample(REAL, random_state=0)
    cases["Barata"] = (written(data, some, scratch / "barata"), some, "dx", sorted(some["dx"].unique()), "lesion_id")
    scores = pd.read_csv(data / "nih-cxr" / "preds.csv")
    chest = scores.merge(pd.read_csv(data / "nih-cxr" / "Data_Entry_2017_v2020.csv"), on="Image Index")
    cases["nih-cxr"] = (data / "nih-cxr" / "images", chest, "Finding Labels", list(scores)[1:], "Patient ID")
    for name, (images, own, label, predictions, group) in cases.items():
        found = featureuse.scan(images, own, label=label, predictions=predictions, group=group).candidates
        print(name, found[["prediction", "share", "artefact", "local", "goes_with"]].round(2).to_string(), sep="\n")


PARTS = {"planted": planted_artefacts, "nulls": nulls, "speed": speed, "copies": copies, "real": real}

if __name__ == "__main__":
    warnings.simplefilter("ignore", featureuse.AuditWarning)
    for part in sys.argv[2:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(sys.argv[1]).resolve(), Path(scratch))
