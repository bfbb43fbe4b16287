"""What onnxruntime does not tell of an ONNX file, read from its protobuf. Nothing here imports torch."""

import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from featureuse._base.files import stamp_of

GRAPH, NODE, INPUT, OUTPUT, OPERATOR = 7, 1, 1, 2, 4  # the numbers of these fields in onnx.proto
LOCATION = re.compile(rb"\x0a\x08location\x12")  # the entry of a tensor's external_data that names its file


def external_files(path: Path) -> list[Path]:
    """Those that hold the graph's weights, whatever their names."""
    with suppress(OSError, ValueError, IndexError):  # loading it says what is wrong
        return [path.parent / name for name in _locations(path, stamp_of(path.stat()))]
    return []


@lru_cache(maxsize=16)
def _locations(path: Path, stamp: str) -> list[str]:
    with _mapped(path) as content:
        spans = [_varint(content, match.end()) for match in LOCATION.finditer(content)]
        return sorted({content[start : start + length].decode() for length, start in spans})


def producers(path: Path) -> dict[str, tuple[str, list[str]]]:
    """For each value in the graph, its operator and that operator's inputs."""
    found: dict[str, tuple[str, list[str]]] = {}
    with _mapped(path) as content:
        for graph in _fields(content, slice(0, len(content)), GRAPH):
            for node in _fields(content, graph, NODE):
                inputs, outputs, operator = (
                    [content[span].decode() for span in _fields(content, node, number)]
                    for number in (INPUT, OUTPUT, OPERATOR)
                )
                found |= dict.fromkeys(outputs, (operator[0], inputs))
    return found


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content


def _fields(content: mmap.mmap, message: slice, number: int) -> Iterator[slice]:
    position = message.start
    while position < message.stop:
        tag, position = _varint(content, position)
        if (wire_type := tag & 7) in (1, 5):
            position += 8 if wire_type == 1 else 4
            continue
        length, position = _varint(content, position)
        if wire_type == 2:
            if tag >> 3 == number:
                yield slice(position, position + length)
            position += length


def _varint(content: mmap.mmap, position: int) -> tuple[int, int]:
    value = shift = 0
    while content[position] & 128:
        value, shift, position = value | (content[position] & 127) << shift, shift + 7, position + 1
    return value | content[position] << shift, position + 1
