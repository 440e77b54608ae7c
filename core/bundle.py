"""Opening a bundle: its manifest, its checks and its memory-mapped arrays."""

import hashlib
import mmap
from pathlib import Path
from typing import Literal

import numpy as np
import orjson
from pydantic import ValidationError

from .errors import BundleError
from .ids import IdIndex
from .manifest import FORMAT, Manifest
from .strings import Strings

MANIFEST = "manifest.json"
MANIFEST_SUM = "manifest.sha256"
STUDENT = "student.onnx"
HEAD = "combine.onnx"
SAMPLES = "samples.json"
_SMALL_FILE = 16 << 20


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Bundle:
    """Opening checks all sizes, and hashes models and small files; `verify_large` does the rest."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.absolute().parent.name
        self.version = int(path.name) if path.name.isdecimal() else 0
        self.manifest = read_manifest(path)
        self.unverified: list[str] = []
        self.untouched: list[np.ndarray] = []
        """Large arrays that have been mapped for predictions to read, and await `touch`."""
        for name, record in self.manifest.files.items():
            size = _existing(path, name).stat().st_size
            if size != record.size:
                raise BundleError(f"{path / name} has {size} bytes, expected {record.size}. Copy it again.")
            if size > _SMALL_FILE and name.endswith(".npy"):
                self.unverified.append(name)
            else:
                _verify(path, name, record.sha256)

    def verify_large(self) -> None:
        for name in self.unverified:
            _verify(self.path, name, self.manifest.files[name].sha256)
        self.unverified = []

    def has(self, name: str) -> bool:
        return f"{name}.npy" in self.manifest.files

    def array(self, name: str, mode: Literal["r", "c"] = "r") -> np.ndarray:
        """Mode "c" is copy-on-write: changes stay in this process, and untouched pages stay shared."""
        array = np.asarray(np.load(self.path / f"{name}.npy", mmap_mode=mode))
        if array.nbytes > _SMALL_FILE and not name.startswith(("features", "rows", "outgoing")):
            self.untouched.append(array)
        return array

    def touch(self) -> None:
        """Read a byte of each page, so that no request waits for one and the system is slower to drop it."""
        arrays, self.untouched = self.untouched, []
        for array in arrays:
            array.reshape(-1).view(np.uint8)[:: mmap.PAGESIZE].max()

    def strings(self, name: str) -> Strings:
        return Strings(self.array(f"{name}.data"), self.array(f"{name}.offsets"))

    def id_index(self) -> IdIndex:
        return IdIndex(self.strings("ids"), self.array("index.starts"), self.array("index.rows"))


def read_manifest(folder: Path) -> Manifest:
    path = _existing(folder, MANIFEST)
    try:
        fields = orjson.loads(path.read_bytes())
        if isinstance(fields, dict) and fields.get("format") != FORMAT:
            raise BundleError(
                f"{path} is of format {fields.get('format')}, and this OneHop reads format {FORMAT}. "
                "Upgrade OneHop."
            )
        _verify(folder, MANIFEST, _existing(folder, MANIFEST_SUM).read_text(errors="replace").strip())
        return Manifest.model_validate(fields)
    except (orjson.JSONDecodeError, ValidationError) as error:
        raise BundleError(f"{path} is not a valid manifest: {error}") from error


def _existing(folder: Path, name: str) -> Path:
    if not (folder / name).is_file():
        raise BundleError(f"{folder / name} is missing. Copy the whole bundle folder.")
    return folder / name


def _verify(folder: Path, name: str, expected: str) -> None:
    if sha256(_existing(folder, name)) != expected:
        source = MANIFEST_SUM if name == MANIFEST else MANIFEST
        raise BundleError(f"{folder / name} does not match its checksum in {source}. Copy the bundle again.")


def identity(folder: Path) -> str:
    """Tells a bundle from another that later takes its version number."""
    return sha256(folder / MANIFEST) if (folder / MANIFEST).is_file() else ""
