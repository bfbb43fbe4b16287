"""Data sets that are recognised by their files, each read as one table with the column `id`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import pandas as pd

from featureuse._base.methods import Entry, MethodTable
from featureuse.data.layouts import classes, coco, cub, dicom, ham10000, isic, stacks


class Reader(Protocol):
    """A module with these two functions."""

    def sources(self, root: Path) -> list[Path]:
        """What the table is read from. Empty where `root` is not laid out this way."""

    def table(self, root: Path) -> pd.DataFrame: ...


@dataclass(frozen=True, kw_only=True)
class Layout(Entry):
    reader: Reader
    label: str  # a pattern for the names of the label's columns
    group: tuple[str, ...] = ()  # the first of these that the table has


LAYOUTS = MethodTable(
    "layout",
    Layout(
        name="ham10000",
        title="HAM10000",
        description="HAM10000_metadata.",
        reader=ham10000,
        label="dx",
        group=("lesion_id",),
    ),
    Layout(
        name="isic",
        title="ISIC challenge",
        description="The ground truth and metadata files of 2017 to 2024.",
        reader=isic,
        label="diagnosis",
        group=("patient_id", "lesion_id"),
    ),
    Layout(
        name="cub",
        title="CUB-200",
        description="images.txt, with parts and attributes.",
        reader=cub,
        label="species",
    ),
    Layout(
        name="coco",
        title="COCO",
        description="Instance annotations.",
        reader=coco,
        label="(?!id$|split$).*",
    ),
    Layout(
        name="arrays",
        title="Arrays",
        description="IDX, .npy or .npz files.",
        reader=stacks,
        label=r"label(_\d+)?",
    ),
    Layout(
        name="dicom",
        title="DICOM files",
        description="With the columns of their headers.",
        reader=dicom,
        label="label",
    ),
    Layout(
        name="folders",
        title="A folder per class",
        description="CLASS/IMAGE or SPLIT/CLASS/IMAGE.",
        reader=classes,
        label="label",
    ),
)


def recognise(root: Path) -> Layout | None:
    return next((layout for layout in LAYOUTS.values() if layout.reader.sources(root)), None)
