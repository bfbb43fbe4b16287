"""DICOM's lookup tables (PS3.3 C.11.2.1.1). pydicom 3.0 misreads several kinds that scanners write."""

from typing import TYPE_CHECKING

import numpy as np

from featureuse.data.grey import GreyRange

if TYPE_CHECKING:
    from pydicom import Dataset


def voi_table(dataset: "Dataset") -> "Dataset | None":
    return next(
        (item for item in dataset.get("VOILUTSequence") or [] if "LUTDescriptor" in item and item.get("LUTData")), None
    )


def looked_up(table: "Dataset", values: np.ndarray, may_be_negative: bool) -> tuple[np.ndarray, GreyRange]:
    count, first = int(table.LUTDescriptor[0]) % 2**16 or 2**16, int(table.LUTDescriptor[1])
    if may_be_negative and first >= 2**15:  # a file that states no value types has it read as unsigned
        first -= 2**16
    if isinstance(data := table.LUTData, bytes):
        entries = np.frombuffer(data, "<u2" if len(data) >= 2 * count else "u1")
    else:
        entries = np.atleast_1d(np.array(data, np.int64))
    if len(entries) < count:
        raise ValueError(f"its lookup table has {len(entries):,} of {count:,} entries")
    # Some scanners declare 16 bits and use 12.
    white = 2 ** max(int(entries[:count].max()).bit_length(), 8) - 1
    return entries[(values.round().astype(np.int64) - first).clip(0, count - 1)], GreyRange(0, white)


def palette_white(dataset: "Dataset", colours: np.ndarray) -> int:
    """Entries of 8 bits may be stored in 16."""
    narrow = dataset.RedPaletteColorLookupTableDescriptor[2] == 8 and colours.max() <= 255
    return 255 if narrow else int(np.iinfo(colours.dtype).max)
