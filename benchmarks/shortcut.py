"""Explaining, discovering and confirming the patch shortcut of a real checkpoint.

python benchmarks/shortcut.py DATA

DATA holds `ham10000`, `ham10000-patched` and `models`. It takes 1,000 of the patched images.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import featureuse
from patched import CLASSES


def create(data, folder):
    study = featureuse.Study(folder, create=True)
    study.add_data(
        pd.read_csv(data / "ham10000-patched" / "metadata.csv").sample(1000, random_state=0),
        id="image_id",
        label="dx",
        group="lesion_id",
        images=data / "ham10000-patched" / "images",
        masks=data / "ham10000" / "HAM10000_segmentations_lesion_tschandl",
    )
    for file in sorted((data / "models").glob("resnet18-*")):
        study.add_model(file, name=file.stem.partition("-")[2], classes=CLASSES, size=160, trained_on="none")
    for name in ("patch_share", "age", "sex"):
        study.add_feature(name, role="unwanted")
    study.run()
    return study


def discover(study):
    found, samples = study.analyse("drsa", model="shortcut", target="nv"), study.samples.set_index("image_id")
    relevance = found.concept_relevance.set_index("id")
    aucs = [roc_auc_score(samples["patch_share"][relevance.index] > 0, relevance[name]) for name in relevance]
    print("DRSA's AUCs against patches:", np.round(aucs, 3))
    new = study.add_model(found.models[np.argmax(aucs)])
    study.run()
    misled = study.samples.query("patch_share > 0 and dx != 'nv'")
    for model in ("shortcut", new):
        scores = misled[[f"{model}:{name}" for name in CLASSES]].to_numpy()
        right = np.array(CLASSES)[scores.argmax(axis=1)] == misled["dx"]
        print(f"{model}: {right.mean():.2f} right on patched lesions that are not nevi")


def main(source: Path, folder: Path) -> None:
    made = create(source, folder)
    verdicts = made.result.verdicts.query("feature == 'patch_share' and prediction.str.endswith(':nv')")
    print(verdicts[["prediction", "feature", "verdict", "correlation"]].round(2))
    for each in ("fair", "shortcut"):
        masks = source / "ham10000-patched" / "patch_masks"
        print(
            made.analyse("saliency_check", model=each, target="nv", methods=["gradcam", "lrp"], images=60, folder=masks)
        )
        print(made.analyse("intervention", model=each, target="nv"))
    discover(made)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(scratch) / "study")
