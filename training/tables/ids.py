"""Node ids: which column holds them, and which rows an edge list's names mean."""

import re

import numpy as np
import polars as pl

from ...core.errors import InputError, brief
from .formulas import unescaped
from .table import Table, listed, name_key

_ID_NAMES = ("id", "nodeid", "node")
_ID_LIKE = re.compile(r"(?i:(^|[\W_])(id|u?uid|guid|key)$|^(index|idx|unnamed: 0|)$)|[a-z](Id|ID)$")
_FLOAT = r"^-?[0-9]+(\.[0-9]*|(\.[0-9]*)?[eE][-+][0-9]+)$"
_SAMPLE = 2000


def named_like_id(name: str) -> bool:
    return _ID_LIKE.search(name) is not None


def as_names(table: Table, column: str) -> pl.Series:
    """Ids or classes as strings, or null for blanks. A whole number means its decimal spelling."""
    series = table.frame[column]
    if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Object, pl.Duration):
        raise table.fault(0, column, "text or a whole number")
    if series.dtype.is_float():
        series = series.fill_nan(None)
        if len(inexact := _inexact(series).arg_true()):
            raise table.fault(inexact[0], column, "text or an integer: a float this large has lost digits")
        return _whole(series.cast(pl.Float64)).fill_null(series.cast(pl.String))
    return unescaped(series) if table.separator else series.cast(pl.String).replace("", None)


def _inexact(floats: pl.Series) -> pl.Series:
    return floats.fill_nan(None).abs() >= (2**24 if floats.dtype == pl.Float32 else 2**53)


def _whole(numbers: pl.Series) -> pl.Series:
    exact = (numbers == numbers.floor()) & (numbers.abs() < 2**53)
    return pl.select(pl.when(exact).then(numbers.cast(pl.Int64, strict=False).cast(pl.String))).to_series()


def without_point(names: pl.Series) -> pl.Series:
    """NumPy and pandas save 838 as "8.38e+02" and "838.0", which become "838" again. "007" stays."""
    spelled = names.str.contains(_FLOAT)
    if not spelled.any():
        return names
    numbers = pl.select(pl.when(spelled).then(names.cast(pl.Float64, strict=False))).to_series()
    return _whole(numbers).fill_null(names).alias(names.name)


def rows_of(names: pl.Series, ids: pl.Series) -> np.ndarray:
    """Each name's place in the distinct `ids`, or -1."""

    def lookup(names: pl.Series, known: pl.DataFrame) -> np.ndarray:
        found = names.to_frame("id").join(known, "id", "left", maintain_order="left")
        return found["row"].cast(pl.Int32).fill_null(-1).to_numpy(writable=True)

    known = ids.to_frame("id").with_row_index("row")
    rows = lookup(names, known)
    if (missing := rows < 0).any():
        known = known.with_columns(id=without_point(ids)).unique("id", keep="none")
        rows[missing] = lookup(without_point(names.filter(missing)), known)
    return rows


def checked_ids(table: Table, column: str) -> pl.Series:
    ids = as_names(table, column)
    if ids.has_nulls():
        raise table.fault(ids.is_null().arg_true()[0], column, "an id on every row")
    if ids.n_unique() < len(ids):
        row = (~ids.is_first_distinct()).arg_true()[0]
        first = (ids == ids[row]).arg_true()[0]
        raise table.fault(row, column, f"each id once, but {table.place(first)} has this one too")
    return ids


def id_column_by_name(table: Table) -> str | None:
    names = {name_key(name): name for name in table.frame.columns}
    return next((names[key] for key in _ID_NAMES if key in names), None)


def find_id_column(nodes: Table, edges: Table, taken: set[str]) -> str | None:
    """The column whose values the edges use, or None if they use row numbers."""
    sample = Table(
        edges.frame.gather_every(len(edges) // _SAMPLE + 1), edges.origin, separator=edges.separator
    )
    ends = [without_point(as_names(sample, name).drop_nulls()) for name in _flat_columns(sample)]

    def share(values: pl.Series) -> float:
        """Of the second best column, since an edge has two ends."""
        shares = [int(end.is_in(values.implode()).sum()) / max(1, len(end)) for end in ends]
        return sorted([0, 0, *shares])[-2]

    def values_of(name: str) -> pl.Series:
        return without_point(as_names(nodes, name))

    named = id_column_by_name(nodes) if nodes.headed else None
    named = None if named in taken else named
    fit = share(values_of(named)) if named else 0.0
    if named and (not len(edges) or fit >= 0.95):
        return named
    head = nodes.frame.head(_SAMPLE)
    distinct = [
        name
        for name in _flat_columns(nodes)
        if name not in taken and head[name].n_unique() > 0.75 * head.height and not _fractional(head[name])
    ]
    shares = {name: share(values_of(name)) for name in distinct}
    if named and fit >= 0.5:
        if better := [name for name in distinct if 0.95 * shares[name] > fit]:
            raise InputError(
                f"{nodes.origin}: the edges fit {listed(better)} better than {brief(named)}; "
                "name the id column with --id"
            )
        return named
    numbered = share(pl.int_range(len(nodes) + 1, eager=True).cast(pl.String))
    least = max(0.3, 0.95 * max([numbered if not named else 0, *shares.values()]))
    matching = [name for name in distinct if shares[name] >= least]
    likely = [name for name in distinct if named_like_id(name) or name == nodes.frame.columns[0]]
    if len(matching) == 1 and (numbered < least or matching[0] in likely):
        return matching[0]
    if len(matching) > 1 and all(values_of(name).equals(values_of(matching[0])) for name in matching):
        return matching[0]
    if matching:
        raise InputError(
            f"{nodes.origin}: the edges could refer to {listed(matching)}"
            f"{' or to row numbers' if numbered >= least else ''}; name the id column with --id"
        )
    if named or numbered < 0.5:
        return named or next(iter(likely or distinct), None)
    return next((name for name in likely if shares[name] >= 0.5), None)


def _flat_columns(table: Table) -> list[str]:
    return [
        name
        for name, dtype in table.frame.schema.items()
        if dtype.is_integer()
        or dtype in (pl.String, pl.Categorical, pl.Enum)
        or (dtype.is_float() and not _inexact(table.frame[name]).any())
    ]


def _fractional(values: pl.Series) -> bool:
    return values.dtype.is_float() and bool((values.fill_nan(None) % 1 != 0).any())


def row_number_ids(nodes: Table, edges: Table, ends: list[pl.Series]) -> pl.Series:
    """Ids for a table that has none. The edges must show whether rows count from 0 or from 1."""
    if nodes.empty_line:
        raise InputError(
            f"{nodes.origin}, line {nodes.empty_line}: found an empty row in a table with no id column, "
            "so the row numbers after it are unclear; remove the row, or add an id column"
        )
    numbers = _as_numbers(ends)
    zero, last = (numbers == 0).any(), (numbers == len(nodes)).any()
    if zero == last and len(edges):
        raise InputError(
            f"{nodes.origin}: found no column with the ids of {edges.origin}, such as {brief(ends[0][-1])}, "
            "nor are those clearly row numbers from 0 or from 1; add an id column, or name it with --id"
        )
    return pl.int_range(int(last), len(nodes) + int(last), eager=True).cast(pl.String)


def check_not_shifted(nodes: Table, ids: pl.Series, edges: Table, ends: list[pl.Series]) -> None:
    """Edges that count from 0 nearly all fit ids that count from 1, and all join the wrong nodes."""
    numbers = ids.cast(pl.Int64, strict=False)
    first, last = numbers.sort()[[0, -1]]
    if numbers.has_nulls() or first not in (0, 1) or last != first + len(ids) - 1:
        return
    used = _as_numbers(ends)
    if (used.min(), used.max()) == (1 - first, len(ids) - first):
        raise InputError(
            f"{edges.origin}: found nodes from {1 - first} to {len(ids) - first}, but the ids of "
            f"{nodes.origin} run from {first} to {last}; count both from the same number, "
            f"or pass --id {brief(ids.name)} if they do mean the same nodes"
        )


def _as_numbers(ends: list[pl.Series]) -> pl.Series:
    return pl.concat([end.cast(pl.Float64, strict=False) for end in ends])
