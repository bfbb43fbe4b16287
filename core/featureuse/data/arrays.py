"""Images and labels kept as arrays: IDX, .npy and .npz."""

import gzip
import re
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from featureuse._base.arrays import Pixels
from featureuse._base.errors import InputError
from featureuse._base.files import stamp_of
from featureuse.data.grey import GreyRange

ARRAY_FILE = re.compile(r"(\.np[yz]|(\.idx|-ubyte)(\.gz)?)$", re.IGNORECASE)
ITEM = re.compile(r"(.+)#([^#]*)#(\d+)")  # FILE#KEY#INDEX stands where other images have a path
IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
ROLE_WORDS = r"[xy]|images?|imgs?|labels?|targets?|data|arr|idx\d?|ubyte|gz|np[yz]"


@dataclass(frozen=True)
class Stack:
    file: Path
    key: str
    values: np.ndarray

    @property
    def split(self) -> str:
        """What is left of 'x_train' or 't10k-labels-idx1-ubyte' without the words for its role."""
        words = re.split(r"[\W_]+", f"{self.file.name} {self.key}".lower())
        return "_".join(word for word in words if word and not re.fullmatch(ROLE_WORDS, word))


def array_files(path: Path) -> list[Path]:
    """The file itself or those in the folder. torchvision keeps a packed copy beside each unpacked one."""
    files = [path] if path.is_file() else sorted(path.iterdir()) if path.is_dir() else []
    files = [file for file in files if ARRAY_FILE.search(file.name) and not file.name.startswith(".")]
    return [file for file in files if not (file.suffix == ".gz" and file.with_suffix("") in files)]


def image_stacks(path: Path) -> dict[str, Stack]:
    """By the prefix of their ids, which a single stack does without."""
    stacks = [stack for stack in _stacks(path) if stack.values.ndim in (3, 4)]
    if len(stacks) == 1:
        return {"": stacks[0]}
    named = {f"{stack.split}/": stack for stack in stacks if stack.split}
    return named if len(named) == len(stacks) else {f"{one.file.name}{one.key}/": one for one in stacks}


def listing(path: Path) -> list[tuple[str, str, str]]:
    """Each image's id, source and stamp."""
    rows = []
    for prefix, stack in image_stacks(path).items():
        _full_scale(stack.file, stack.key, stamp := stamp_of(stack.file.stat()))
        for index in range(len(stack.values)):
            item = f"#{stack.key}#{index}"
            rows.append((f"{prefix}{index}", f"{stack.file}{item}", f"{stack.file.name}{item}|{stamp}"))
    return rows


def label_table(path: Path) -> pd.DataFrame:
    """`id`, `split` where there are several stacks, and the labels that lie with them."""
    others = [
        one
        for one in _stacks(path.parent if path.is_file() and path.suffix != ".npz" else path)
        if one.values.ndim in (1, 2)
    ]
    parts = []
    for prefix, stack in image_stacks(path).items():
        count = len(stack.values)
        part = pd.DataFrame({"id": [f"{prefix}{index}" for index in range(count)]})
        fitting = [one for one in others if len(one.values) == count]
        named = [one for one in fitting if one.split == stack.split]
        if len(own := named or ([] if prefix else fitting)) == 1:
            labels = np.asarray(own[0].values).reshape(count, -1)
            labels = labels.astype(str if labels.dtype.kind in "SU" else labels.dtype.newbyteorder("="))
            names = ["label"] if labels.shape[1] == 1 else [f"label_{index}" for index in range(labels.shape[1])]
            part = part.join(pd.DataFrame(labels, columns=names))
        parts.append(part.assign(split=prefix[:-1]) if prefix else part)
    if not parts:
        raise InputError(f"'{path.name}' holds no images. They need the shape (N, H, W), or that with channels.")
    return pd.concat(parts, ignore_index=True)


def item(source: str, grey: GreyRange | None = None) -> Pixels | None:
    """None where the source is the path of an ordinary image."""
    if not (match := ITEM.fullmatch(source)):
        return None
    file, key = Path(match[1]), match[2]
    stamp = stamp_of(file.stat())
    values = _read(file, stamp)[key][int(match[3])]
    return as_pixels(grey.eight_bits(values) if grey else values, _full_scale(file, key, stamp))


def is_deep(source: str) -> bool:
    """Whether it is an item of an array with more than 8 bits."""
    if not (match := ITEM.fullmatch(source)):
        return False
    return _read(file := Path(match[1]), stamp_of(file.stat()))[match[2]].dtype.itemsize > 1


def full_scale(values: np.ndarray, name: str) -> float:
    """The value of white. It is judged on all images at once: a dark one alone would mislead."""
    if values.dtype == np.uint8:
        return 255
    if values.dtype.kind in "biuf" and values.size and values.min() >= 0 and values.max() <= 65535:
        return GreyRange.around(0, float(values.max())).white
    raise InputError(f"{name} must run from 0 to 1, 255, 4095 or 65535. Save them before any normalisation.")


def as_pixels(values: np.ndarray, full: float) -> Pixels:
    """(H, W), (H, W, 3) or (H, W, 4), with 8 bits."""
    if values.ndim == 3 and values.shape[2] not in (1, 3, 4):
        values = np.moveaxis(values, 0, 2)
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    if values.ndim not in (2, 3) or values.shape[2:] not in ((), (3,), (4,)):
        raise InputError(f"An array of the shape {values.shape} is no image. It needs 1, 3 or 4 channels.")
    return np.ascontiguousarray(values if values.dtype == np.uint8 else (values * (255 / full)).round(), np.uint8)


def _stacks(path: Path) -> list[Stack]:
    return [
        Stack(file, key, values)
        for file in array_files(path)
        for key, values in _read(file, stamp_of(file.stat())).items()
    ]


@lru_cache(maxsize=8)
def _full_scale(file: Path, key: str, stamp: str) -> float:
    return full_scale(_read(file, stamp)[key], f"The pixels in '{file.name}'")


@lru_cache(maxsize=8)
def _read(file: Path, stamp: str) -> dict[str, np.ndarray]:
    try:
        if file.suffix.lower() == ".npy":
            return {"": np.load(file, mmap_mode="r")}
        if file.suffix.lower() == ".npz":
            with np.load(file) as archive:
                return dict(archive)
        content = gzip.decompress(file.read_bytes()) if file.suffix.lower() == ".gz" else file.read_bytes()
        shape = np.frombuffer(content, ">u4", content[3], 4)
        return {"": np.frombuffer(content, IDX_TYPES[content[2]], offset=4 + shape.nbytes).reshape(shape)}
    except (OSError, EOFError, ValueError, LookupError, zipfile.BadZipFile) as error:
        raise InputError(f"'{file.name}' is not an array of plain numbers or text ({error}). Save it again.") from None
