"""Automatic lesion masks, patch masks and skin tone on real images: python benchmarks/detection.py DATA_FOLDER

The folder holds `ham10000`, `ham10000-patched` and `isic2017`. HAM10000's lesions are split in two by a seed: the
thresholds were chosen on one half, and the figures come from the other. The few ISIC 2017 images are not held out.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from featureuse.data.images import read_image, read_mask
from featureuse.features.detection.grid import to_lab
from featureuse.features.detection.lesion import segment
from featureuse.features.detection.patches import detect
from featureuse.features.detection.skin import LEAST_YELLOW, clear_skin, ita

ISIC_PATCHED = {"ISIC_0007332", "ISIC_0001871"}


def pixels(path):
    return np.asarray(read_image(path))


def fitted(mask, image):
    return cv2.resize(mask.astype(np.uint8) * 255, image.shape[1::-1], interpolation=cv2.INTER_AREA) // 128


def drawn_mask(data, image_id, image):
    folder = data / "ham10000" / "HAM10000_segmentations_lesion_tschandl"
    return fitted(read_mask(folder / f"{image_id}_segmentation.png"), image)


def small_image(data, image_id):
    return pixels(data / "ham10000" / "images_200x150" / f"{image_id}.jpg")


def iou(first, second):
    return (first & second).sum() / max((first | second).sum(), 1)


def summary(ious):
    low, median, high = np.percentile(ious, [25, 50, 75])
    poor = np.mean(np.less(ious, 0.5))
    return f"median IoU {median:.3f} (quartiles {low:.2f} to {high:.2f}), {poor:.1%} under 0.5, n = {len(ious)}"


def held_out(table):
    lesions = np.random.default_rng(0).permutation(sorted(set(table.lesion_id)))
    return table[table.lesion_id.isin(lesions[len(lesions) // 2 :])].sample(frac=1, random_state=0)


def lesions_and_skin(data, table):
    rows = []
    for row in table.itertuples():
        image = small_image(data, row.image_id)
        drawn, found = drawn_mask(data, row.image_id, image), segment(image)
        angle = ita(image, drawn)
        yellow = np.nan if angle is None else np.median(to_lab(image)[clear_skin(image, drawn) > 0, 2])
        rows.append((row.dx, iou(drawn, found), angle, ita(image, found), yellow))
    results = pd.DataFrame(rows, columns=["dx", "iou", "drawn", "found", "yellow"])
    print("Lesions:", summary(results.iou))
    for label, ious in results.groupby("dx").iou:
        print(f"  {label}:", summary(ious))
    print(f"ITA: missing on {results.drawn.isna().mean():.1%}, median {results.drawn.median():.0f} degrees")
    print(f"  b* below its floor on {(results.yellow < LEAST_YELLOW).mean():.0%}")
    print(f"  with automatic masks: Spearman {results.drawn.corr(results.found, method='spearman'):.3f} with drawn")


def pasted_patches(data, table):
    folder = data / "ham10000-patched"
    patch_ious, lesion_ious = [], []
    for image_id in table.image_id:
        image = pixels(folder / "images" / f"{image_id}.jpg")
        patch_ious.append(iou(detect(image), fitted(read_mask(folder / "patch_masks" / f"{image_id}.png"), image)))
        lesion_ious.append(iou(segment(image), drawn_mask(data, image_id, image)))
    print(f"Pasted patches: {np.count_nonzero(patch_ious)} found,", summary(patch_ious))
    print("  lesions beside them:", summary(lesion_ious))


def false_alarms(data, table):
    alarms = [image_id for image_id in table.image_id if detect(small_image(data, image_id)).any()]
    print(f"False patches: {len(alarms)} of {len(table)} images", *alarms)


def isic(data):
    folder = data / "isic2017"
    patched, ious = [bool(detect(pixels(path)).any()) for path in folder.glob("patches_299x299/*.jpg")], []
    for path in sorted(folder.glob("ISIC-2017_Validation_Data/*.jpg")):
        image = pixels(path)
        drawn = read_mask(folder / "ISIC-2017_Validation_Part1_GroundTruth" / f"{path.stem}_segmentation.png")
        ious.append(iou(segment(image), fitted(drawn, image)))
        if path.stem in ISIC_PATCHED:
            patched.append(bool(detect(image).any()))
    print(f"ISIC 2017: real patches found in {sum(patched)} of {len(patched)} images; lesions:", summary(ious))


def full_size(data):
    paths = sorted((data / "ham10000" / "images_600x450").glob("*.jpg"))
    images = [pixels(path) for path in paths]
    masks = [segment(image) for image in images]
    agreement = [
        iou(mask, fitted(segment(small_image(data, path.stem)), mask)) for path, mask in zip(paths, masks, strict=True)
    ]
    print("600 x 450 against 200 x 150:", summary(agreement))
    steps = {"segment": lambda image, _: segment(image), "detect": lambda image, _: detect(image)}
    for name, step in (steps | {"clear_skin": clear_skin, "ita": ita}).items():
        start = time.process_time()
        for image, mask in zip(images * 3, masks * 3, strict=True):
            step(image, mask)
        print(f"  {name}: {1000 * (time.process_time() - start) / (3 * len(images)):.1f} ms of one core")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=1000, help="at most this many images for each IoU")
    arguments = parser.parse_args()
    data = arguments.data
    cv2.setNumThreads(1)
    table = held_out(pd.read_csv(data / "ham10000" / "HAM10000_metadata.csv"))
    patched = pd.read_csv(data / "ham10000-patched" / "metadata.csv").query("patch_share > 0")
    lesions_and_skin(data, table.head(arguments.images))
    pasted_patches(data, patched[patched.image_id.isin(table.image_id)].head(arguments.images))
    false_alarms(data, table)
    isic(data)
    full_size(data)


if __name__ == "__main__":
    main()
