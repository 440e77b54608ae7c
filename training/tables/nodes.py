"""A node table, with its header settled and any totals taken off."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import isclose
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ...core.errors import InputError
from .features import VECTOR_COLUMN
from .kinds import is_sparse
from .loading import Source, load_tables
from .table import Table, is_position, listed, name_key

_TOTALS = ("total", "totals", "sum", "grandtotal")


def load_nodes(
    source: Source, names: Iterable[str], encoding: str, label: str, rows: int | None = None
) -> Iterator[Table]:
    """The table, in pieces if `rows` is given and the file allows.

    A row that holds one of `names` is the header. There may be none if `label` is a position.
    """
    keys = {name_key(name) for name in names if not is_position(name)}
    last, sums = None, Counter[str]()
    for table in load_tables(
        source, "nodes", encoding, lambda fields: not keys.isdisjoint(map(name_key, fields)), rows
    ):
        if not table.headed and (not is_position(label) or _starts_with_header(table, label)):
            table = table.with_header()
        table = _unnested(table)
        if len(table):
            if last is not None:
                sums.update(_sums(last.frame) if last.separator else {})
                yield last
            last = table
    if last is None:
        origin = Path(source).name if isinstance(source, str | PathLike) else "the nodes data frame"
        raise InputError(f"{origin}: found no rows, expected one for each node")
    yield without_totals(last, sums)


def without_totals(table: Table, earlier: Counter[str] | None = None) -> Table:
    if table.separator and len(table) and _ends_with_totals(table.frame, earlier or Counter()):
        table.note(f"skipped the totals on {table.place(len(table) - 1)}.")
        return table.where(np.arange(len(table)) < len(table) - 1)
    return table


def _unnested(table: Table) -> Table:
    """Rows in the form of requests, with their columns inside "features"."""
    dtype = table.frame.schema.get(VECTOR_COLUMN)
    if not isinstance(dtype, pl.Struct) or is_sparse(dtype):
        return table
    if twice := [name for name in dtype.to_schema() if name in table.frame.columns]:
        raise InputError(f"{table.origin}: found {listed(twice)} both in and beside features, expected once")
    return replace(table, frame=table.frame.unnest(VECTOR_COLUMN))


def _starts_with_header(table: Table, label: str) -> bool:
    head = table.frame.head(200)
    if head.width > 2 and list(head.row(0))[1:] in (
        [*map(str, range(start, start + head.width - 1))] for start in (0, 1)
    ):
        return True  # As pandas saves unnamed columns.
    words = head.select(pl.all().is_not_null() & pl.all().cast(pl.Float64, strict=False).is_null()).to_numpy()
    numeric = ~words[1:].any(0)
    if label.lstrip("-") not in table.frame.columns:
        return not words[0].sum() < 0.5 * head.width
    labels = table.frame[table.column(label, "--label")]
    unseen = labels[0] is not None and (labels == labels[0]).sum() == 1
    return bool(unseen and words[0][numeric].all())


def _ends_with_totals(frame: pl.DataFrame, earlier: Counter[str]) -> bool:
    """A node may be called "Total", so the sums are checked too, with those of `earlier` pieces."""
    if not any(name_key(cell or "").rstrip(":") in _TOTALS for cell in frame.row(-1)):
        return False
    sums = _sums(frame.head(-1))
    return any(
        total and isclose(earlier[name] + sums[name], total, rel_tol=1e-4)
        for name, total in _sums(frame.tail(1)).items()
    )


def _sums(frame: pl.DataFrame) -> dict[str, Any]:
    numbers = pl.all().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return frame.select(numbers.fill_nan(None).sum()).row(0, named=True)
