"""Explaining, discovering, confirming and removing the patch shortcut of a real checkpoint.

python benchmarks/shortcut.py DATA STUDY

DATA holds `ham10000`, `ham10000-patched` and `models`. STUDY is a new folder.
"""

import sys
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from featureuse._base.progress import silent
from featureuse.models.spec import Preprocessing
from featureuse.study import models, settings
from featureuse.study.folder import Study
from featureuse.study.run import run
from featureuse.study.snapshot import snapshot
from patched import CLASSES

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from analysing import analyse, offers, tables


def create(data, folder):
    def model(file):
        network = settings.NetworkFile(
            weights=str(file),
            architecture="timm:resnet18",
            classes=CLASSES,
            preprocessing=Preprocessing(size=(160, 160)),
        )
        return settings.Model(
            name=file.stem.partition("-")[2], network=network, trained_on=settings.Training(rows="none")
        )

    own = settings.Data(
        tables=[settings.TableFile(path=str(data / "ham10000-patched" / "metadata.csv"), id="image_id")],
        label=["dx"],
        group="lesion_id",
        images=str(data / "ham10000-patched" / "images"),
        masks=str(data / "ham10000" / "HAM10000_segmentations_lesion_tschandl"),
    )
    features = [settings.Feature(name=name, role="unwanted") for name in ("patch_share", "age", "sex")]
    return Study.create(
        folder,
        settings.Settings(
            name="Patches",
            data=own,
            models=list(map(model, sorted((data / "models").glob("resnet18-*")))),
            features=features,
        ),
    )


def pasting(study, name):
    return tables(analyse(study, "intervention", name, target="nv"))["change-by-strength"].iloc[-1].round(3).to_dict()


def discover(study):
    record = analyse(study, "drsa", "shortcut", target="nv")
    table, relevance = record.state.table.set_index("image_id"), tables(record)["concept-relevance"].set_index("id")
    aucs = [roc_auc_score(table["patch_share"][relevance.index] > 0, relevance[name]) for name in relevance]
    print("DRSA's AUCs against patches:", np.round(aucs, 3))
    new = models.add_derived(study, settings.Model(**offers(record, "model")[np.argmax(aucs)]))
    table = run(study, silent).samples().query("patch_share > 0 and dx != 'nv'")
    for model in (record.model, new):
        right = np.array(CLASSES)[table[model.columns].to_numpy().argmax(axis=1)] == table["dx"]
        print(f"{model.name}: {right.mean():.2f} right on patched lesions that are not nevi")
    print(snapshot(study).before_and_after(new))


def debias(study):
    start = time.perf_counter()
    record = analyse(study, "debias", "shortcut", target="nv", feature="patch_share")
    new = models.add_derived(study, settings.Model(**offers(record, "model")[0]))
    found = tables(analyse(study, "comparison", new.name, target="nv", feature="patch_share"))
    print(
        f"{new.name}, in {time.perf_counter() - start:.0f} s",
        tables(record)["candidates"].round(2),
        found["accuracy"].round(2),
        sep="\n",
    )
    print(found["verdicts-before-and-after"][["prediction", "feature", "verdict", "correlation"]].round(2))
    print("Pasting a patch:", pasting(study, new.name))


if __name__ == "__main__":
    source = Path(sys.argv[1]).resolve()
    made = create(source, Path(sys.argv[2]))
    verdicts = run(made, silent).audit.verdicts.query("feature == 'patch_share' and prediction.str.endswith(':nv')")
    print(verdicts[["prediction", "feature", "verdict", "correlation"]].round(2))
    for each in ("fair", "shortcut"):
        options = {
            "methods": ["gradcam", "lrp"],
            "images": 60,
            "folder": str(source / "ham10000-patched" / "patch_masks"),
        }
        print(
            each,
            tables(analyse(made, "saliency_check", each, target="nv", **options))["saliency-check"]
            .round(2)
            .to_string(),
            sep="\n",
        )
        print("Pasting a patch:", pasting(made, each))
    discover(made)
    debias(made)
