"""Tensors from a pickle of protocol 3 or later, which torch's own safe loader cannot read. None of its code is run."""

import io
import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any

import torch

STORAGES = {
    **{"Double": torch.float64, "Float": torch.float32, "Half": torch.float16, "BFloat16": torch.bfloat16},
    **{"Long": torch.int64, "Int": torch.int32, "Short": torch.int16, "Char": torch.int8},
    **{"Byte": torch.uint8, "Bool": torch.bool},
}


def _ignore(*arguments: object, **named: object) -> None:
    """What a skipped object does with whatever it is given."""


def _from_bytes(content: bytes) -> torch.Tensor:
    """How `pickle.dump` keeps a storage."""
    storage = torch.load(io.BytesIO(content), "cpu", weights_only=True)
    return torch.empty(0, dtype=storage.dtype).set_(storage)


class _TensorsOnly(pickle.Unpickler):
    def __init__(self, stream: IO[bytes], records: zipfile.Path | None = None) -> None:
        super().__init__(stream)
        self.records = records

    def find_class(self, module: str, name: str) -> Any:
        """Always something new or immutable, since a pickle can set attributes on what it is handed."""
        if module == "torch" and name.endswith("Storage"):
            return name.removesuffix("Storage")
        known = {
            "collections.OrderedDict": lambda *items: OrderedDict(*items),
            "torch._utils._rebuild_tensor_v2": lambda flat, start, size, steps, *_: flat.as_strided(size, steps, start),
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
            "torch.storage._load_from_bytes": lambda content: _from_bytes(content),
        }
        methods = dict.fromkeys(("__init__", "__call__", "__setstate__", "__setitem__", "append", "extend"), _ignore)
        return known.get(f"{module}.{name}") or type("Skipped", (), methods)

    def persistent_load(self, reference: Any) -> torch.Tensor:
        if self.records is None:
            raise pickle.UnpicklingError("it refers to records that it does not have")
        dtype, content = STORAGES[reference[1]], bytearray((self.records / str(reference[2])).read_bytes())
        return torch.frombuffer(content, dtype=dtype) if content else torch.empty(0, dtype=dtype)


def protocol_of(path: Path) -> int:
    """0 for a file that is no binary pickle."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive, _pickle_in(archive).open("rb") as record:
            start = record.read(2)
    else:
        with path.open("rb") as file:
            start = file.read(2)
    return start[1] if len(start) == 2 and start[:1] == pickle.PROTO and start[1] <= pickle.HIGHEST_PROTOCOL else 0


def read_pickle(path: Path) -> Any:
    if not zipfile.is_zipfile(path):
        with path.open("rb") as file:
            return _TensorsOnly(file).load()
    with zipfile.ZipFile(path) as archive:
        record = _pickle_in(archive)
        return _TensorsOnly(
            io.BytesIO(record.read_bytes()), zipfile.Path(archive, record.at.removesuffix(".pkl") + "/")
        ).load()


def _pickle_in(archive: zipfile.ZipFile) -> zipfile.Path:
    return zipfile.Path(archive, [name for name in archive.namelist() if name.endswith("/data.pkl")][0])  # noqa: RUF015
