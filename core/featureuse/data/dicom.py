"""DICOM files: their pixels as a viewer shows them, and the few header fields that may enter a study."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from featureuse._base.arrays import Pixels
from featureuse._base.files import stamp_of
from featureuse.data import gdcm_process
from featureuse.data.dicom_tables import looked_up, palette_white, voi_table
from featureuse.data.grey import GreyRange, extremes

if TYPE_CHECKING:
    from pydicom import Dataset

SUFFIXES = (".dcm", ".dicom", ".dic", ".ima")
PATIENT_ID = "patient_id"
# Only these are ever copied out of a header. Names, dates and free text, which can hold either, are not among them.
WORDS = {
    PATIENT_ID: "PatientID",
    "patient_sex": "PatientSex",
    "modality": "Modality",
    "manufacturer": "Manufacturer",
    "manufacturer_model": "ManufacturerModelName",
    "view_position": "ViewPosition",
    "body_part": "BodyPartExamined",
    "laterality": "ImageLaterality",
    "detector_type": "DetectorType",
    "photometric_interpretation": "PhotometricInterpretation",
}
NUMBERS = {
    "kvp": ("KVP",),
    "exposure_mas": ("Exposure",),
    "exposure_time_ms": ("ExposureTime",),
    "tube_current_ma": ("XRayTubeCurrent",),
    "source_distance_mm": ("DistanceSourceToDetector",),
    "pixel_spacing_mm": ("PixelSpacing", "ImagerPixelSpacing"),
    "slice_thickness_mm": ("SliceThickness",),
}
YEARS = {"": 1, "Y": 1, "M": 1 / 12, "W": 7 / 365.25, "D": 1 / 365.25}
# JPEG Extended, JPEG Lossless, JPEG-LS and High-Throughput JPEG 2000: whether they can be read depends on the computer.
NEED_A_DECODER = {f"1.2.840.10008.1.2.4.{number}" for number in (51, 57, 70, 80, 81, 201, 202, 203)}
# Enhanced files keep these inside their functional groups.
GROUPED = ("PixelValueTransformationSequence", "FrameVOILUTSequence")

# Few real headers follow the standard to the letter, and pydicom's remarks on them quote their values.
warnings.filterwarnings("ignore", module=r"pydicom(\.|$)")


@dataclass(frozen=True)
class Header:
    fields: dict[str, Any]
    problem: str  # why it has no picture to read
    needs_range: bool  # it does not say which values are black and white
    reading: str = ""  # what, beside its content, decides its pixels here. It is part of the file's stamp and hash
    deep: bool = False  # it has more than 8 bits, so the user's grey range applies


def is_dicom(path: str) -> bool:
    """By its first bytes, since most have no suffix. Old files lack the preamble, and start with group 2 or 8."""
    with suppress(OSError), Path(path).open("rb") as file:
        start = file.read(132)
        old = len(start) == 132 and start[:2] in (b"\x02\0", b"\x08\0") and start[3] == 0
        return start[128:] == b"DICM" or old
    return False


@lru_cache(maxsize=500_000)
def header(path: str, stamp: str) -> Header | None:
    """None if it is not a DICOM file."""
    if not is_dicom(path):
        return None
    try:
        dataset = _read(path, stop_before_pixels=True)
        return Header(
            _fields(dataset),
            _problem(dataset),
            _is_grey(dataset) and not _has_window(dataset) and not _stored_range(dataset),
            _reading(dataset),
            not _is_palette(dataset) and (dataset.get("BitsStored", 8) > 8 or _stored_range(dataset) is None),
        )
    except Exception:  # a damaged file fails in many ways
        return Header({}, "a damaged DICOM header", False)


def values(path: str) -> np.ndarray:
    """In the modality's units, such as Hounsfield's."""
    return _decoded(path)[1]


def pixels(path: str, grey: GreyRange | None) -> Pixels:
    """With 8 bits: the modality transform, then `grey` or else the header's window, then any inversion."""
    dataset, stored = _decoded(path)
    if not _is_grey(dataset):
        white = palette_white(dataset, stored) if _is_palette(dataset) else 2**dataset.BitsStored - 1
        return (grey or GreyRange(0, white)).eight_bits(stored)
    if grey is None and _has_window(dataset):
        stored, grey = _windowed(dataset, stored)
    shown = (grey or _stored_range(dataset) or GreyRange.around(*extremes(stored))).eight_bits(stored)
    return 255 - shown if _is_inverted(dataset) else shown


def reading_of(path: str) -> str:
    return found.reading if (found := header(path, stamp_of(Path(path).stat()))) else ""


def _reading(dataset: "Dataset") -> str:
    from pydicom.pixels import get_decoder

    # Release 0271ae3 could misread these, so what it computed from them is not reused.
    mended = dataset.get("VOILUTSequence") or _is_palette(dataset) or _number(dataset, "PixelPaddingValue") is not None
    marks = "|mended" if mended else ""
    if (syntax := dataset.file_meta.TransferSyntaxUID) in NEED_A_DECODER:
        marks += f"|decoder={get_decoder(syntax).is_available}"
    return marks


def _is_inverted(dataset: "Dataset") -> bool:
    """DX files state one inversion in both ways."""
    return bool(dataset.PhotometricInterpretation == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE")


def _without_padding(dataset: "Dataset", stored: np.ndarray) -> np.ndarray:
    """Padding is no part of the picture, so it takes the picture's blackest value."""
    ends = [
        end for key in ("PixelPaddingValue", "PixelPaddingRangeLimit") if (end := _number(dataset, key)) is not None
    ]
    if not ends or (padded := (stored >= min(ends)) & (stored <= max(ends))).all():
        return stored
    return np.where(padded, stored[~padded].max() if _is_inverted(dataset) else stored[~padded].min(), stored)


def _read(path: str, stop_before_pixels: bool = False) -> "Dataset":
    import pydicom

    dataset = pydicom.dcmread(path, force=True, stop_before_pixels=stop_before_pixels)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        uid = pydicom.uid.ImplicitVRLittleEndian if implicit else pydicom.uid.ExplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = uid
    for name in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for group in (dataset.get(name) or [])[:1]:
            for item in (item for key in GROUPED for item in group.get(key, [])):
                dataset.update(item)
    for name in ("RescaleSlope", "RescaleIntercept"):
        if name in dataset and dataset.get(name) is None:
            del dataset[name]
    return dataset


def _decoded(path: str) -> tuple["Dataset", np.ndarray]:
    """Raises ValueError with the cause."""
    from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder

    try:
        dataset = _read(path)
        if problem := _problem(dataset):
            raise ValueError(problem)
        if not (decoder := get_decoder(syntax := dataset.file_meta.TransferSyntaxUID)).is_available:
            raise ValueError(f"no installed decoder reads {syntax.name}; pylibjpeg[all] does")
        plugin = min(decoder.available_plugins, key="gdcm".__eq__, default="")
        dataset.pixel_array_options(decoding_plugin=plugin)
        stored = gdcm_process.pixel_array(dataset) if plugin == "gdcm" else dataset.pixel_array  # YBR comes as RGB
        if _is_palette(dataset):
            return dataset, apply_color_lut(stored, dataset)[..., :3]
        return dataset, apply_modality_lut(_without_padding(dataset, stored), dataset) if _is_grey(dataset) else stored
    except (OSError, ValueError):
        raise
    except Exception as error:  # a damaged file fails in many ways
        raise ValueError(" ".join(str(error).split())) from None


def _problem(dataset: "Dataset") -> str:
    if not dataset.get("Rows"):
        return "DICOM without a picture"
    return "DICOM with several frames, which need a file each" if int(dataset.get("NumberOfFrames") or 1) > 1 else ""


def _is_grey(dataset: "Dataset") -> bool:
    return str(dataset.get("PhotometricInterpretation")).startswith("MONOCHROME")


def _is_palette(dataset: "Dataset") -> bool:
    return bool(dataset.get("PhotometricInterpretation") == "PALETTE COLOR")


def _has_window(dataset: "Dataset") -> bool:
    window = _number(dataset, "WindowCenter") is not None and (_number(dataset, "WindowWidth") or 0) > 0
    return window or voi_table(dataset) is not None


def _stored_range(dataset: "Dataset") -> GreyRange | None:
    """None where the bits do not tell: 16 is often just the container, and signed or rescaled values are quantities."""
    rescaled = (dataset.get("RescaleSlope", 1), dataset.get("RescaleIntercept", 0)) != (1, 0)
    plain = not (rescaled or dataset.get("PixelRepresentation") or dataset.get("ModalityLUTSequence"))
    return GreyRange(0, 2**dataset.BitsStored - 1) if plain and dataset.get("BitsStored", 16) < 16 else None


def _windowed(dataset: "Dataset", stored: np.ndarray) -> tuple[np.ndarray, GreyRange]:
    from pydicom.pixels import apply_windowing

    if (table := voi_table(dataset)) is not None:
        signed = dataset.get("PixelRepresentation") or (_number(dataset, "RescaleIntercept") or 0) < 0
        return looked_up(table, stored, bool(signed))
    # pydicom's output range depends on the bits and the rescaling. Values far outside the window show its ends.
    black, white = apply_windowing(np.array([-np.inf, np.inf]), dataset)
    return apply_windowing(stored, dataset), GreyRange(black, white)


def _number(dataset: "Dataset", keyword: str) -> float | None:
    """The first, where there are several."""
    with suppress(KeyError, TypeError, ValueError):
        element = dataset[keyword]
        return float(element.value[0] if element.VM > 1 else element.value)
    return None


def _fields(dataset: "Dataset") -> dict[str, Any]:
    fields: dict[str, Any] = {name: str(dataset.get(key) or "").strip() or None for name, key in WORDS.items()}
    fields["laterality"] = fields["laterality"] or str(dataset.get("Laterality") or "").strip() or None
    fields["patient_age"] = _age(dataset)
    for name, keywords in NUMBERS.items():
        fields[name] = next((number for key in keywords if (number := _number(dataset, key)) is not None), None)
    return {name: value for name, value in fields.items() if value is not None}


def _age(dataset: "Dataset") -> float | None:
    """In years. One that is worked out from the birth date is whole, so that it does not give that date away."""
    if match := re.fullmatch(r"(\d+)([YMWD]?)", str(dataset.get("PatientAge") or "").strip().upper()):
        # Anonymisers write 000Y. A newborn's age is in days.
        return None if int(match[1]) == 0 and YEARS[match[2]] == 1 else round(int(match[1]) * YEARS[match[2]], 1)
    born, seen = (str(dataset.get(key) or "") for key in ("PatientBirthDate", "StudyDate"))
    known = re.fullmatch(r"\d{16}", born + seen) and born <= seen
    return (int(seen) - int(born)) // 10_000 if known else None


def header_table(files: pd.DataFrame) -> pd.DataFrame:
    """From the column `header` of a folder's listing: a column for each field that any file has."""
    table = pd.DataFrame([own.fields if isinstance(own, Header) else {} for own in files["header"]], files.index)
    return table[[name for name in ("patient_age", *WORDS, *NUMBERS) if name in table]]
