"""Tables to files, a chunk at a time. A file appears whole or not at all."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl

from ...core.durable import sync
from ...core.errors import InputError
from .formulas import escaped
from .loading import spelled_cells


def check_destination(path: Path, inputs: Iterable[Path | None]) -> None:
    if path.suffix.lower() not in (".csv", ".parquet") or path.is_dir():
        raise InputError(f"--out: found {path}, expected a file whose name ends in .csv or .parquet")
    if not path.parent.is_dir():
        raise InputError(f"--out: found {path}, but there is no folder {path.parent}")
    if path.exists() and any(other and other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"--out: found {path}, which is an input too; expected another name")


def write_csv(chunks: Iterable[pl.DataFrame], path: Path, escape: bool = True) -> None:
    """Lists become JSON arrays."""
    with tempfile.TemporaryDirectory(prefix=".onehop-", dir=path.parent) as scratch:
        partial = Path(scratch, "table")
        with partial.open("wb") as file:
            for index, chunk in enumerate(chunks):
                columns = []
                for cells in chunk.iter_columns():
                    if cells.dtype == pl.List:
                        cells = spelled_cells(cells.to_list()).alias(cells.name)
                    columns.append(escaped(cells) if escape and cells.dtype == pl.String else cells)
                # Quotes keep a text in one cell, also where a spreadsheet splits on semicolons.
                text = pl.DataFrame(columns).write_csv(include_header=not index, quote_style="non_numeric")
                file.write(text.encode())
        sync(partial)
        partial.replace(path)


def write_parquet(
    chunks: Iterable[pl.DataFrame],
    path: Path,
    finish: Callable[[pl.LazyFrame], pl.LazyFrame] = lambda frame: frame,
    metadata: dict[str, str] | None = None,
) -> None:
    """There must be a chunk, even if it is empty. `finish` runs once every chunk is known."""
    with tempfile.TemporaryDirectory(prefix=".onehop-", dir=path.parent) as scratch:
        parts, partial = [], Path(scratch, "table")
        for index, chunk in enumerate(chunks):
            parts.append(Path(scratch, str(index)))
            chunk.write_parquet(parts[-1], compression="lz4", statistics=False)
        finish(pl.scan_parquet(parts, glob=False, hive_partitioning=False)).sink_parquet(
            partial, metadata=metadata
        )
        sync(partial)
        partial.replace(path)
