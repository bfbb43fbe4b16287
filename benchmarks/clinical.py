"""Do the clinical scorers separate melanomas from nevi better than their plain twins?

python benchmarks/clinical.py DATA, where DATA holds `ham10000`.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from scipy.stats import rankdata

from featureuse.features import color, shape
from featureuse.features.clinical.asymmetry import asymmetry
from featureuse.features.clinical.border import border_segments
from featureuse.features.clinical.colors import clinical_color_count
from featureuse.features.clinical.total import abcd_score
from featureuse.features.sample import Missing, Sample

TUNING_LESIONS = 200  # of each diagnosis; the thresholds were chosen on these, so they are not reported on
CLINICAL = [asymmetry, border_segments, clinical_color_count, abcd_score]
TWINS = {
    "2 - symmetry_axes": lambda sample: 2 - shape.symmetry_axes(sample),
    "1 - border": lambda sample: 1 - shape.border(sample),
    "color_count": color.color_count,
    "1.3 (2 - symmetry_axes) + 0.8 (1 - border) + 0.5 color_count": lambda sample: (
        1.3 * (2 - shape.symmetry_axes(sample)) + 0.8 * (1 - shape.border(sample)) + 0.5 * color.color_count(sample)
    ),
}


def split(folder):
    """One image of each melanoma and of as many nevi: the tuning lesions, and the others."""
    lesions = pd.read_csv(folder / "HAM10000_metadata.csv").sample(frac=1, random_state=0).drop_duplicates("lesion_id")
    lesions = lesions[lesions.dx.isin(["mel", "nv"])].groupby("dx").head((lesions.dx == "mel").sum())
    is_tuning = lesions.groupby("dx").cumcount() < TUNING_LESIONS
    return lesions[is_tuning], lesions[~is_tuning]


def load(folder, id, size="200x150"):
    mask = folder / "HAM10000_segmentations_lesion_tschandl" / f"{id}_segmentation.png"
    sample = Sample(id, str(folder / f"images_{size}" / f"{id}.jpg"), str(mask))
    sample.image, sample.mask  # noqa: B018  (decoded now, so that it is not timed)
    return sample


def value(scorer, sample):
    try:
        return scorer(sample)
    except Missing:
        return np.nan


def measure(folder, ids, size="200x150"):
    rows = []
    for id in ids:
        sample = load(folder, id, size)
        start = time.process_time()
        row = {scorer.__name__: value(scorer, sample) for scorer in CLINICAL}
        row["ms"] = 1000 * (time.process_time() - start)
        row["area"] = sample.mask.mean()
        rows.append(row | {name: value(scorer, sample) for name, scorer in TWINS.items()})
    return pd.DataFrame(rows)


def auc(values, is_melanoma):
    known = ~np.isnan(values)
    ranks, positive = rankdata(values[known]), is_melanoma[known]
    return (ranks[positive].mean() - (positive.sum() + 1) / 2) / (~positive).sum()


def shares(values):
    return ", ".join(f"{level:g}: {share:.0%}" for level, share in values.value_counts(True).sort_index().items())


def print_table(header, rows):
    print("", *("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows]), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "ham10000"
    cv2.setNumThreads(1)
    _, lesions = split(folder)
    table, is_melanoma = measure(folder, lesions.image_id), (lesions.dx == "mel").to_numpy()
    print(f"{is_melanoma.sum()} melanomas and {(~is_melanoma).sum()} nevi at 200 x 150, none used for the thresholds.")
    print(f"The lesion's share of the image alone has an AUC of {auc(table.area.to_numpy(), is_melanoma):.2f}.")

    names = [scorer.__name__ for scorer in CLINICAL]
    draws = np.random.default_rng(0).integers(len(table), size=(500, len(table)))
    rows = []
    for name, twin in zip(names, TWINS, strict=True):
        ours, plain = table[name].to_numpy(float), table[twin].to_numpy(float)
        gains = [auc(ours[draw], is_melanoma[draw]) - auc(plain[draw], is_melanoma[draw]) for draw in draws]
        interval = "{:+.2f} to {:+.2f}".format(*np.percentile(gains, [2.5, 97.5]))
        aucs = [f"{auc(values, is_melanoma):.2f}" for values in (ours, plain)]
        rows.append([f"`{name}`", aucs[0], f"`{twin}`", aucs[1], interval, str(np.isnan(ours).sum())])
    print_table(["Scorer", "AUC", "Plain twin", "AUC", "Gain, 95% interval", "Missing"], rows)

    rows = [[f"`{name}`", shares(table[name][~is_melanoma]), shares(table[name][is_melanoma])] for name in names[:3]]
    print_table(["Scorer", "Nevi", "Melanomas"], rows)

    ids = sorted(path.stem for path in (folder / "images_600x450").glob("*.jpg"))
    small, large = measure(folder, ids), measure(folder, ids, "600x450")
    gaps = (small - large).abs()
    rows = [[f"`{name}`", f"{(gaps[name] == 0).sum()} of {len(ids)}", f"{gaps[name].mean():.2f}"] for name in names]
    print_table(["Scorer", "Same at 200 x 150 and 600 x 450", "Mean difference"], rows)
    print(f"\nAll four, after decoding: {table.ms.median():.1f} ms at 200 x 150, {large.ms.median():.1f} at 600 x 450.")


if __name__ == "__main__":
    main()
