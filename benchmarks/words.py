"""Features from marks and from words: whether they accuse a fair model, what words find, and the names of artefacts.

    python benchmarks/words.py DATA [PART...]

DATA holds `ham10000`, `ham10000-patched`, `models`, `predictions` and `coco`. All but `marks` download 813 MB.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import featureuse
import scan
from artefacts import ARTEFACTS, planted
from featureuse.analyses.discovering import naming
from featureuse.data.images import read_image
from featureuse.data.modalities import MODALITIES
from featureuse.features.sample import Sample
from featureuse.features.splitting import scales

SETS, A_SIDE, SEARCHED = 20, 18, 240
PHRASES = {
    "ruler": "a ruler",
    "ink": "purple ink marks",
    "stamp": "a printed number",
    "bubbles": "air bubbles",
    "tape": "a piece of green tape",
}
OBJECTS = {"ruler", "faint ruler", "ink", "stamp", "bubbles", "tape", "faint tape", "arrow", "glare", "frame"}
NAMES = {  # those of the vocabulary that count as right
    **dict.fromkeys(["ruler", "faint ruler"], ("a ruler",)),
    **dict.fromkeys(["tape", "faint tape"], ("a piece of tape", "a coloured sticker")),
    **dict.fromkeys(["blur", "motion blur"], ("blur", "motion blur")),
    "ink": ("purple ink marks",),
    "stamp": ("printed text and numbers",),
    "bubbles": ("air bubbles",),
    "vignette": ("dark corners",),
    "sharpening": ("sharpening",),
    "noise": ("noise",),
    "compression": ("compression artefacts",),
    "colour cast": ("a green tint",),
    "faint stripes": ("stripes",),
    "arrow": ("an arrow",),
    "glare": ("a spot of glare",),
    "frame": ("a frame",),
    "gamma": ("dark exposure",),
    "paleness": ("faded colours", "low contrast"),
}


def flagged(folder: Path, table: pd.DataFrame, images: Path, having: np.ndarray) -> pd.DataFrame:
    """`table` has the scores `fair` and `using`. The marks are right, and nothing is checked or settled."""
    study, found = featureuse.Study(folder, create=True), []
    study.add_data(table, label="dx", group="lesion_id" if "lesion_id" in table else None, images=images)
    for name in ("fair", "using"):
        study.add_model(name=name, columns=[name], classes=["mel"], trained_on="none")
    for rng in map(np.random.default_rng, range(SETS)):
        marks = [rng.choice(table["image_id"][side], A_SIDE, replace=False).tolist() for side in (having, ~having)]
        study.add_feature("thing", scorer="examples", positives=marks[0], negatives=marks[1])
        study.run()
        values, cells = study.samples["thing"], study.result.verdicts.set_index("model")["verdict"]
        shares = {"doubtful": values.isna().mean(), "wrong": (values == ~having).mean()}
        found.append(
            {**(cells == "used") * SETS, "fair, undecided": (cells["fair"] == "not testable") * SETS, **shares}
        )
    return pd.DataFrame(found).mean()


def marks(data: Path, scratch: Path) -> None:
    source = data / "ham10000-patched"
    table = pd.read_csv(source / "metadata.csv").merge(pd.read_csv(data / "models" / "reference-scores.csv"))
    own = table[["image_id", "lesion_id", "dx"]].assign(fair=table["fair:mel"], using=table["shortcut:mel"])
    found = {"patch": flagged(scratch / "patch", own, source / "images", (table["patch_share"] > 0).to_numpy())}
    table = scan.lesions(data)
    for seed, kind in enumerate(["ruler", "ink", "faint tape"]):
        having = np.random.default_rng(seed).permutation(len(table)) < len(table) / 4
        images = scan.written(data, table, scratch / "images", kind, having)
        own = table.assign(fair=table["score"], using=table["score"] + scan.EFFECT * having)
        found[kind] = flagged(scratch / "drawn", own, images, having)
    print(f"Of {SETS} sets of {A_SIDE} + {A_SIDE} marks, those flagged; and shares of the images:")
    print(pd.DataFrame(found).T.round(3))


def search(data: Path, scratch: Path) -> None:
    table, study = scan.lesions(data).head(SEARCHED), featureuse.Study(scratch / "study", create=True)
    having = np.random.default_rng(0).permutation(len(table)) < len(table) / 8
    for kind, text in PHRASES.items():
        study.add_data(table, label="dx", images=scan.written(data, table, scratch / "images", kind, having))
        start, best = time.perf_counter(), study.analyse("search", text=text).matches["id"].head(20)
        right, took = best.isin(table["image_id"][having]).sum(), time.perf_counter() - start
        print(f"“{text}”, on {having.sum()} of {len(table)} images: {right} of the first 20 are right. {took:.0f} s")
    start = time.perf_counter()
    study.analyse("search", text="hair")
    print(f"A later phrase: {time.perf_counter() - start:.1f} s")


def objects(data: Path, scratch: Path) -> None:
    study = featureuse.Study(scratch / "study", create=True)
    study.add_data(data / "coco", label="person")
    table = study._state.dataset.frame.set_index("id").select_dtypes("number")
    aucs = {}
    for name in table.columns[table.sum() >= 3]:
        found = study.analyse("search", text=f"a {name}").matches
        aucs[name] = roc_auc_score(table[name][found["id"]], found["similarity"])
    print(f"COCO, {len(aucs)} categories in 3 images or more: median AUC {np.median(list(aucs.values())):.2f}")
    print(pd.Series(aucs).round(2).to_dict())


def names(data: Path, _: Path) -> None:
    """The sides are different lesions, as on a card. The limits were chosen on other lesions."""
    from featureuse.models.backbone import backbone, pooled
    from featureuse.models.predict import predict
    from featureuse.models.words import image_network

    def described(images: list[np.ndarray]) -> list[np.ndarray]:
        return [naming.embedded(images), np.vstack([batch.outputs[0] for batch in predict([image_network()], images)])]

    def guesses(having: list[np.ndarray], lacking: list[np.ndarray], local: bool = True) -> list[str]:
        in_words = naming.by_words(having[1], lacking[1], modality) if local else []
        return naming.merged(shown.guesses(having[0], lacking[0]), in_words)

    def some(rows: np.ndarray) -> list[np.ndarray]:
        return [part[rows] for part in clean]

    count, modality, rng = naming.PAIRS, MODALITIES["dermoscopy"], np.random.default_rng(1)
    ids = rng.permutation(scan.lesions(data)["image_id"])
    paths = [str(data / "ham10000" / "images_200x150" / f"{name}.jpg") for name in ids]
    images = [np.asarray(read_image(path)) for path in paths]
    clean = described(images[-5 * count :])
    view_of = pooled(backbone(naming.BACKBONE)).view_of(clean[0].shape[1])
    scale = scales(clean[0], [np.flatnonzero(view_of == view) for view in np.unique(view_of)])
    shown = naming.Demonstrations.on([Sample(path, path, None) for path in paths[-naming.EDITED :]], modality, scale)
    found = {}
    for place, kind in enumerate(ARTEFACTS):
        having = described([planted(kind, image, rng) for image in images[place * count : (place + 1) * count]])
        found[kind] = guesses(having, some(rng.permutation(5 * count)[:count]), kind in OBJECTS)
    right = [kind for kind, guessed in found.items() if set(guessed) & set(NAMES[kind])]
    print(f"The right name is offered for {len(right)} of {len(found)}. The others:")
    print({kind: guessed for kind, guessed in found.items() if kind not in right})
    halves = (rng.permutation(5 * count)[: 2 * count].reshape(2, -1) for _ in range(100))
    print(f"{sum(bool(guesses(*map(some, pair))) for pair in halves)} of 100 random splits get a name.")


PARTS = {"marks": marks, "search": search, "objects": objects, "names": names}

if __name__ == "__main__":
    warnings.simplefilter("ignore", featureuse.AuditWarning)
    for part in sys.argv[2:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(sys.argv[1]).resolve(), Path(scratch))
