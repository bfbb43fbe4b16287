"""The scorers' speed against 360 warps and against decoding alone, their use of cores, and their memory.

python benchmarks/scorers_speed.py DATA

DATA holds `ham10000`, with its masks and `images_600x450`.
"""

import sys
import time
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import psutil
from PIL import Image

from featureuse._base.parallel import cores, single_threaded_blas
from featureuse.features import scoring, shape
from featureuse.features.recipe import Recipe
from featureuse.features.sample import Missing, Sample
from featureuse.features.scorers import SCORERS

DISSERTATION = [
    *("symmetry_axes", "border", "color_count", "relaxed_color_count", "hue_variance", "color_volume"),
    *("skin_color", "patch_area", "orientation", "random_symmetry", "mnist_class"),
]
MASKS = 1000


def warped_overlaps(mask):
    """The definition, followed to the letter."""
    moments = cv2.moments(mask, binaryImage=True)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    overlaps = []
    for angle in np.arange(shape.AXES) * 2 * np.pi / shape.AXES:
        mirror = np.array([[np.cos(angle), np.sin(angle)], [np.sin(angle), -np.cos(angle)]])
        mirrored = cv2.warpAffine(
            mask, np.c_[mirror, centre - mirror @ centre], mask.shape[::-1], flags=cv2.INTER_NEAREST
        )
        both = cv2.countNonZero(mirrored & mask)
        overlaps.append(both / (2 * moments["m00"] - both))
    return np.array(overlaps)


def timed(function, *arguments):
    start = time.thread_time()
    return function(*arguments), time.thread_time() - start


def symmetry(masks):
    rows = []
    for path in masks:
        sample = Sample("", None, str(path))
        sample.drawn_mask  # noqa: B018  (decoding counts for neither)
        try:
            ours, our_time = timed(shape.symmetry_axes, sample)
        except Missing:
            continue
        overlaps, their_time = timed(warped_overlaps, sample.mask)
        symmetric = (overlaps > shape.SYMMETRIC_IOU).reshape(2, -1)
        rows.append((ours == symmetric.sum(axis=0).max(), our_time, their_time))
    same, ours, theirs = np.mean(rows, axis=0)
    print(
        f"symmetry_axes on {len(rows):,} masks: {ours * 1e3:.2f} ms, {theirs / ours:.0f} times faster than "
        f"360 warps; the same value on {same:.1%}"
    )


def tasks(pairs, count):
    inputs = {index: 0.3 if name == "random_symmetry" else None for index, name in enumerate(DISSERTATION)}
    return (scoring.ScoringTask("", image, mask, inputs) for image, mask in islice(cycle(pairs), count))


def against_decoding(recipes, pairs):
    def decode(task):
        return np.asarray(Image.open(task.image).convert("RGB")), np.asarray(Image.open(task.mask).convert("L"))

    def score(task):
        return scoring.measured(recipes, task)

    score(next(tasks(pairs, 1)))
    decoding, ours = np.mean([[timed(work, task)[1] for work in (decode, score)] for task in tasks(pairs, 330)], axis=0)
    print(
        f"{len(recipes)} scorers at 600 x 450: {ours * 1e3:.1f} ms with decoding, "
        f"{ours / decoding:.1f} times decoding alone"
    )
    return ours


def scaling(recipes, pairs, one_core):
    process = psutil.Process()
    for count in (2000, 8000):
        start, peak = time.perf_counter(), 0
        for done, _ in enumerate(scoring.score(recipes, tasks(pairs, count), count)):
            if done % 200 == 199:
                peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children()]))
        speed_up = count * one_core / (time.perf_counter() - start)
        print(f"{count:,} images on {cores()} cores: {speed_up:.1f} times one core, peak {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    folder = Path(sys.argv[1]) / "ham10000"
    mask_folder = folder / "HAM10000_segmentations_lesion_tschandl"
    files = [
        (str(path), str(mask_folder / f"{path.stem}_segmentation.png"))
        for path in sorted((folder / "images_600x450").glob("*.jpg"))
    ]
    chosen = [Recipe.checked(SCORERS[name], {}, True) for name in DISSERTATION]
    cv2.setNumThreads(1)
    with single_threaded_blas():
        seconds = against_decoding(chosen, files)
        symmetry(np.random.default_rng(0).permutation(sorted(mask_folder.glob("*.png")))[:MASKS])
    scaling(chosen, files, seconds)
