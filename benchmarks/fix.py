"""Whether Fix removes a shortcut, with its default settings, on lesions that it never saw.

python benchmarks/fix.py DATA [CASE...] [--seed N...]

DATA holds `ham10000`, `ham10000-patched` and `models`. Diagnoses are compared between each test image that has the
artefact and its true original, which the fix has no access to. A case takes about eight minutes a seed on two
cores. The schedule was tuned on seeds 0 and 100.
"""

import argparse
import tempfile
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance
from safetensors.torch import save_file

import featureuse
import patched
from artefacts import planted
from featureuse.data.images import read_mask
from featureuse.explain.edits import Donor, transplant
from featureuse.models import devices
from featureuse.models.network import as_batch
from featureuse.models.weights import plain_state
from featureuse.storage.folder import StudyFolder
from featureuse.study.models import as_safetensors
from featureuse.training import trainer

CASES = {
    "patch": "The patch, known as a column",
    "contrast": "The patch and low contrast, in one run",
    "scan": "The patch, as the scan's first candidate",
    "ink": "Ink marks, on a model that was taught to rely on them",
    "tied": "The patch on every nevus of the training rows, and nowhere else",
}


def original(data: Path, name: str) -> np.ndarray:
    return np.asarray(Image.open(data / "ham10000" / "images_200x150" / f"{name}.jpg"))


def inked_model(data: Path, folder: Path) -> Path:
    """The shortcut checkpoint, trained on for a while with ink on 60% of the nevi and nowhere else."""
    rng, network = np.random.default_rng(0), patched.checkpoint(data, "shortcut")
    rows = patched.rows(data).query("split == 'train'").sample(1500, random_state=0)
    images = [original(data, name) for name in rows["image_id"]]
    inked = (rows["dx"] == "nv") & (rng.random(len(rows)) < 0.6)
    images = [planted("ink", image, rng) if ink else image for image, ink in zip(images, inked, strict=True)]
    pixels = np.stack([network.preprocessing.pixels(Image.fromarray(image)) for image in images])
    examples = trainer.TrainingSet(lambda own: as_batch(pixels[own]), rows["code"].to_numpy())
    trainer.train(network.to(devices.pick("auto")).requires_grad_(), examples, trainer.Schedule(4, 1e-4, 32), 0)
    save_file(plain_state(network.body), folder / "inked.safetensors")
    return folder / "inked.safetensors"


def prepared(data: Path, case: str, folder: Path) -> tuple[pd.DataFrame, Path]:
    """The table, with `has` for the truth, and the folder of images."""
    source, rng = data / "ham10000-patched", np.random.default_rng(0)
    table = pd.read_csv(source / "metadata.csv")[["image_id", "lesion_id", "dx", "patch_share"]]
    table["has"] = table["patch_share"] > 0
    if case in ("patch", "contrast", "scan"):
        return table, source / "images"
    lesions = table["lesion_id"].unique()
    table["part"] = table["lesion_id"].map(
        dict(zip(lesions, rng.choice(list("aaaaabbccc"), len(lesions)), strict=True))
    )
    donors = table["image_id"][table["has"]].to_numpy()
    if case == "tied":
        table["has"] = table["has"].where(table["part"] != "a", table["dx"] == "nv")
    (images := folder / "images").mkdir()
    for name, has in zip(table["image_id"], table["has"], strict=True):
        image = original(data, name)
        if has and case == "ink":
            image = planted("ink", image, rng)
        elif has:
            donor = name if name in donors else rng.choice(donors)
            mask = read_mask(next((source / "patch_masks").glob(f"{donor}*"))).astype(np.uint8)
            image = transplant(image, Donor(np.asarray(Image.open(source / "images" / f"{donor}.jpg")), mask, None))
        Image.fromarray(image).save(images / f"{name}.jpg", quality=95)
    return table.assign(patch_share=table["has"].astype(int), ink=table["has"].astype(int)), images


def sensitivities(weights: Path, cases: np.ndarray, told: dict[str, object]) -> tuple[float, float]:
    """As they are, and with a quarter less contrast by Pillow."""
    paler = np.stack([ImageEnhance.Contrast(Image.fromarray(image)).enhance(0.75) for image in cases])
    unedited, edited = (
        featureuse.predict(weights, images, **told)[patched.MALIGNANT["classes"]].sum(axis=1)
        for images in (cases, paler)
    )
    threshold = unedited.quantile(1 - patched.MALIGNANT["sensitivity"], interpolation="lower")
    return (unedited >= threshold).mean(), (edited >= threshold).mean()


def trial(data: Path, case: str, folder: Path, seed: int) -> dict[str, object]:
    table, images = prepared(data, case, folder)
    weights = inked_model(data, folder) if case == "ink" else data / "models" / "resnet18-shortcut.ckpt"
    study = featureuse.Study(folder / "study", create=True)
    known = [name for name in table if name != "has" and (case != "scan" or name != "patch_share")]
    study.add_data(table[known], label="dx", group="lesion_id", images=images)
    study.add_model(weights, name="before", size=160, classes=patched.CLASSES, trained_on="none")
    feature = study.add_feature(
        study.analyse("scan").features[0] if case == "scan" else "ink" if case == "ink" else "patch_share"
    )
    study.configure(seed=seed, decision=patched.MALIGNANT)
    study.run()
    against = {"edits": [feature, "contrast"]} if case == "contrast" else {"feature": feature}
    split = {"column": "part", "training": ["a"], "validation": ["b"], "test": ["c"]} if case == "tied" else {}
    start = time.perf_counter()
    found = study.analyse("debias", model="before", target="nv", **against, **split)
    training = time.perf_counter() - start
    study.add_model(found.models[0], name="after")
    judged = study.analyse("comparison", model="after", target="nv", **against)
    minutes, own = (time.perf_counter() - start) / 60, StudyFolder(study.path)
    (fixed := folder / "fixed.safetensors").write_bytes(as_safetensors(own, own.settings().models[-1]))

    test = table[table["image_id"].isin(found.split["id"][found.split["part"] == "test"])]
    clean = np.stack([original(data, name) for name in test["image_id"]])
    row: dict[str, object] = {"case": case, "seed": seed, "outcome": judged.outcome, "with it": test["has"].sum()}
    row |= {"minutes to train": training / 60, "with the proof": minutes}
    stated = judged.effects.query("Model == 'After' and edit == @feature")
    row |= {"stated low": stated["top_low"].min(), "stated high": stated["top_high"].max()}
    real = np.stack([np.asarray(Image.open(images / f"{name}.jpg")) for name in test["image_id"]])
    cases = real[test["dx"].isin(patched.MALIGNANT["classes"])]
    for side, file, told in (("before", weights, {"size": 160, "classes": patched.CLASSES}), ("after", fixed, {})):
        without, seen = (
            featureuse.predict(file, inputs, **told)[patched.CLASSES].set_axis(test.index)
            for inputs in (clean, [images / f"{name}.jpg" for name in test["image_id"]])
        )
        cells = featureuse.audit(
            test.join(seen), label="dx", predictions=patched.CLASSES, features="has", group="lesion_id"
        )
        row[f"flips {side}"] = (without.idxmax(axis=1) != seen.idxmax(axis=1))[test["has"]].mean()
        row[f"scores using {side}"] = (cells.verdicts["verdict"] == "used").sum()
        row[f"accuracy {side}"] = (without.idxmax(axis=1) == test["dx"]).groupby(test["dx"]).mean().mean()
        if case == "contrast":
            row[f"sensitivity {side}"], row[f"paler {side}"] = sensitivities(file, cases, told)
    print(repr(judged).splitlines()[len(judged.warnings)])
    return row


if __name__ == "__main__":
    warnings.simplefilter("ignore", featureuse.AuditWarning)
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join(CASES))
    parser.add_argument(
        "--seed", type=int, nargs="+", default=[1], help="Decides the split of the lesions, and the training."
    )
    arguments, rows = parser.parse_args(), []
    for case, seed in product(arguments.cases, arguments.seed):
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(trial(arguments.data.resolve(), case, Path(scratch), seed))
    print(pd.DataFrame(rows).round(3).to_string(index=False))
