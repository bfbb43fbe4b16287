"""Data sets that are recognised by their files, each read as one table with the column `id`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import pandas as pd

from featureuse._base.methods import Method, MethodTable


class Reader(Protocol):
    """A module with these two functions."""

    def sources(self, root: Path) -> list[Path]:
        """What the table is read from. Empty where `root` is not laid out this way."""

    def table(self, root: Path) -> pd.DataFrame: ...


@dataclass(frozen=True, kw_only=True)
class Layout(Method):
    label: str  # a pattern for the names of the label's columns
    group: tuple[str, ...] = ()  # the first of these that the table has

    @property
    def reader(self) -> Reader:
        return self.load()


LAYOUTS = MethodTable(
    "layout",
    Layout(
        name="ham10000",
        title="HAM10000",
        description="HAM10000_metadata.",
        code="featureuse.data.layouts.ham10000",
        label="dx",
        group=("lesion_id",),
    ),
    Layout(
        name="isic",
        title="ISIC challenge",
        description="The ground truth and metadata files of 2017 to 2020.",
        code="featureuse.data.layouts.isic",
        label="diagnosis",
        group=("patient_id", "lesion_id"),
    ),
    Layout(
        name="cub",
        title="CUB-200",
        description="images.txt, with parts and attributes.",
        code="featureuse.data.layouts.cub",
        label="species",
    ),
    Layout(
        name="coco",
        title="COCO",
        description="Instance annotations.",
        code="featureuse.data.layouts.coco",
        label="(?!id$|split$).*",
    ),
    Layout(
        name="arrays",
        title="Arrays",
        description="IDX, .npy or .npz files.",
        code="featureuse.data.layouts.stacks",
        label=r"label(_\d+)?",
    ),
    Layout(
        name="folders",
        title="A folder per class",
        description="CLASS/IMAGE or SPLIT/CLASS/IMAGE.",
        code="featureuse.data.layouts.classes",
        label="label",
    ),
)


def recognise(root: Path) -> Layout | None:
    return next((layout for layout in LAYOUTS.values() if layout.reader.sources(root)), None)
