"""What kind of images a study has, which decides the features and the words that fit."""

import re
from contextlib import suppress

import pandas as pd

from featureuse._base.errors import InputError
from featureuse.data.dicom import header_table
from featureuse.features.scorers import Modality, Scorer
from featureuse.study.dataset import Dataset

MODALITIES: dict[Modality, str] = {"dermoscopy": "Dermoscopy", "radiograph": "Radiographs", "other": "Other images"}
BY_LAYOUT: dict[str | None, Modality] = {"ham10000": "dermoscopy", "cub": "other", "coco": "other"}
X_RAYS = ("CR", "DX", "MG", "RG", "RF", "XA", "PX", "IO", "CT")  # DICOM's codes
# Patterns for the names of labels and columns, in small letters. The first that fits decides.
SIGNS: list[tuple[str, Modality]] = [
    (r"tbp_lv", "other"),  # ISIC 2024 is cut from photographs of the whole body
    (r"melanoma|na?ev(us|i)\b|keratosis|basal.cell|\b(mel|nv|bkl|akiec)\b|\bisic_\d", "dermoscopy"),
    (
        r"pneumo(nia|thorax)|effusion|atelectasis|cardiomegaly|no.finding|tuberculosis|view.?position|bi.?rads",
        "radiograph",
    ),
]
NAMES_READ = 200


def modality_of(dataset: Dataset) -> Modality | None:
    """The user's answer, or else what the data suggests. None where it does not tell."""
    data = dataset.data
    if known := data.modality or next(
        (BY_LAYOUT[file.layout] for file in data.tables if file.layout in BY_LAYOUT), None
    ):
        return known
    names: list[str] = []
    with suppress(InputError):
        names += [*dataset.frame.columns, *dataset.joined.ids.dropna().head(1)]
        names += dataset.labels.findings[:NAMES_READ]
    text = " ".join(names).lower()
    if signed := next((modality for pattern, modality in SIGNS if re.search(pattern, text)), None):
        return signed
    if dataset.image_files is not None:
        codes = header_table(dataset.image_files.head(NAMES_READ)).get("modality", pd.Series()).dropna()
        if len(codes):
            return "dermoscopy" if (codes == "DMS").all() else "radiograph" if codes.isin(X_RAYS).all() else "other"
    return None


def fits(scorer: Scorer, dataset: Dataset, modality: Modality | None) -> bool:
    """Outlines are found only in dermoscopy. Other images need masks for whatever rests on one."""
    if modality == "dermoscopy":
        return True
    return (modality or "other") in scorer.modalities and ("mask" not in scorer.needs or "mask" in dataset.listings)
