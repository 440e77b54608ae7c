"""A path to the bytes behind it, through compression and archives."""

import bz2
import gzip
import lzma
import re
import tarfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Literal

import polars as pl

from ...core.errors import InputError
from .table import listed

Content = Literal["nodes", "edges"]

_ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_DECOMPRESS = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zst": lambda data: pl.read_lines(data).to_series().str.join("\n").item().encode(),
}
_NOT_DATA = re.compile(r"(^|/)(__macosx/|\.[^/]|readme|licen[cs]e)", re.IGNORECASE)
_EDGES = re.compile(r"edge|link|\.cites", re.IGNORECASE)
_DAMAGED = (EOFError, OSError, ValueError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


def read_file(path: Path, content: Content) -> tuple[bytes, str, str]:
    """The bytes, a name for messages, and the suffix that tells their format.

    `data.zip/nodes.csv` is a file in an archive; `data.zip` alone will do where its files' names tell.
    """
    file = next((each for each in (path, *path.parents) if each.exists() and not each.is_dir()), None)
    archive = file is not None and file.name.lower().endswith(_ARCHIVES)
    if file is None or (file != path and not archive):
        found = "a folder" if path.is_dir() else "no such file"
        raise InputError(f"{path}: found {found}, expected the table of {content}")
    try:
        if archive:
            data, member = _extract(file, path.relative_to(file).parts, content)
            name = f"{file.name}/{member}"
        else:
            data, name = file.read_bytes(), file.name
        inner = PurePosixPath(name.lower())
        if inner.suffix in _DECOMPRESS:
            data, inner = _DECOMPRESS[inner.suffix](data), inner.with_suffix("")
    except InputError:
        raise
    except (*_DAMAGED, RuntimeError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
    return data, name, inner.suffix


def _extract(file: Path, wanted: tuple[str, ...], content: Content) -> tuple[bytes, str]:
    if file.suffix.lower() == ".zip":
        with zipfile.ZipFile(file) as archive:
            names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
            member = _choose(file, names, wanted, content)
            return archive.read(member), member
    with tarfile.open(file) as archive:
        member = _choose(file, [entry.name for entry in archive if entry.isfile()], wanted, content)
        stream = archive.extractfile(member)
        return stream.read() if stream else b"", member


def _choose(file: Path, names: list[str], wanted: tuple[str, ...], content: Content) -> str:
    chosen = names = [name for name in names if not _NOT_DATA.search(name)]
    if wanted:
        chosen = [name for name in names if PurePosixPath(name).parts[-len(wanted) :] == wanted]
    elif len(names) > 1:
        edges = [name for name in names if _EDGES.search(PurePosixPath(name).name)]
        chosen = edges if content == "edges" else [name for name in names if name not in edges]
    if len(chosen) != 1:
        raise InputError(
            f"{file}: found {listed(names) or 'no files'}; name the table of {content} as {file}/FILE"
        )
    return chosen[0]
