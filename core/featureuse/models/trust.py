"""Which files that can run code this user trusts. Kept by content and outside any study, which others may have made."""

from functools import lru_cache
from pathlib import Path

from featureuse._base.errors import InputError
from featureuse._base.files import file_hash, stamp_of, write_bytes
from featureuse._base.home import home
from featureuse.models.formats import code_files
from featureuse.models.spec import NetworkSpec


class Untrusted(InputError):
    def __init__(self, path: Path) -> None:
        self.path = path
        super().__init__(
            f"'{path.name}' can run any code on this computer when it is loaded. If you know who made it, say that you "
            "trust it (--trust). Otherwise ask for its weights as safetensors, or for ONNX."
        )


def grant(path: Path) -> None:
    write_bytes(_record(path), str(path).encode())


def require(spec: NetworkSpec) -> None:
    for path in map(Path, code_files(spec)):
        if not _record(path).is_file():
            raise Untrusted(path)


def _record(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"There is no model at '{path}'. Check the path, or choose the file again.")
    return home() / ".trusted" / _hash(path, stamp_of(path.stat()))


@lru_cache(maxsize=64)
def _hash(path: Path, stamp: str) -> str:
    return file_hash(path)
