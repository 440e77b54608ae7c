"""A node table, with its header settled and any totals taken off."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from ...core.errors import InputError
from .loading import Source, load_table
from .table import Table, is_position, name_key

_TOTALS = ("total", "totals", "sum", "grandtotal")


def load_nodes(source: Source, names: Iterable[str], encoding: str, label: str | None) -> Table:
    """A row that holds one of `names` is the header. There may be none if `label` is a position."""
    keys = {name_key(name) for name in names if not is_position(name)}
    table = load_table(source, "nodes", encoding, lambda fields: not keys.isdisjoint(map(name_key, fields)))
    if not table.headed and (label is None or not is_position(label) or _starts_with_header(table, label)):
        table = table.with_header()
    if not len(table):
        raise InputError(f"{table.origin}: found no rows, expected one for each node")
    if table.separator and _ends_with_totals(table):
        table.note(f"skipped the totals on {table.place(len(table) - 1)}.")
        table = table.where(np.arange(len(table)) < len(table) - 1)
    return table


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


def _ends_with_totals(table: Table) -> bool:
    """A node may be called "Total", so the sums are checked too."""
    if not any(name_key(cell or "").rstrip(":") in _TOTALS for cell in table.frame.row(-1)):
        return False
    numbers = table.frame.select(pl.all().str.replace(",", ".").cast(pl.Float64, strict=False)).to_numpy()
    return bool((np.isclose(np.nansum(numbers[:-1], 0), numbers[-1], 1e-4) & (numbers[-1] != 0)).any())
