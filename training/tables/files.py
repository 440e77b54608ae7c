"""A path to the bytes behind it, through compression and archives."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, Literal, NamedTuple

import polars as pl

from ...core.errors import InputError
from .table import listed

Content = Literal["nodes", "edges", "graphs"]

_ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_DECOMPRESS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: io.BufferedReader(
        io.BytesIO(pl.read_lines(file.read()).to_series().str.join("\n").item().encode())
    ),
}
_NOT_DATA = re.compile(r"(^|/)(__macosx/|\.[^/]|readme|licen[cs]e)", re.IGNORECASE)
_EDGES = re.compile(r"edge|link|\.cites", re.IGNORECASE)
_DAMAGED = (EOFError, OSError, RuntimeError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


class File(NamedTuple):
    stream: io.BufferedReader
    origin: str
    """A name for messages."""
    suffix: str
    """The one that tells the format of the bytes."""
    path: Path | None
    """Set if the bytes are those of a file on disk."""


@contextmanager
def open_file(path: Path, content: Content) -> Iterator[File]:
    """`data.zip/nodes.csv` is a file in an archive; `data.zip` alone will do where its files' names tell."""
    file = next((each for each in (path, *path.parents) if each.exists() and not each.is_dir()), None)
    archive = file is not None and file.name.lower().endswith(_ARCHIVES)
    if file is None or (file != path and not archive):
        found = "a folder" if path.is_dir() else "no such file"
        raise InputError(f"{path}: found {found}, expected the table of {content}")
    try:
        with ExitStack() as stack:
            if archive:
                stream, member = _extract(stack, file, path.relative_to(file).parts, content)
                name = f"{file.name}/{member}"
            else:
                stream, name = file.open("rb"), file.name
            stack.enter_context(stream)
            inner = PurePosixPath(name.lower())
            if packed := inner.suffix in _DECOMPRESS:
                stream, inner = stack.enter_context(_DECOMPRESS[inner.suffix](stream)), inner.with_suffix("")
            yield File(stream, name, inner.suffix, None if archive or packed or not file.is_file() else file)
    except (*_DAMAGED, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None


def _extract(stack: ExitStack, file: Path, wanted: tuple[str, ...], content: Content) -> tuple[Any, str]:
    if file.suffix.lower() == ".zip":
        archive = stack.enter_context(zipfile.ZipFile(file))
        names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
        member = _choose(file, names, wanted, content)
        return archive.open(member), member
    tar = stack.enter_context(tarfile.open(file))  # noqa: SIM115
    member = _choose(file, [entry.name for entry in tar if entry.isfile()], wanted, content)
    return tar.extractfile(member), member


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
