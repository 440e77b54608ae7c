"""One feature column: its cells made plain, its place in the schema, and its numbers for every row."""

from array import array
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array, hstack

from ...core.encoding.encoder import writer_of
from ...core.encoding.schema import (
    BooleanColumn,
    CategoryColumn,
    Column,
    DateColumn,
    Kind,
    NumberColumn,
    TextColumn,
    VectorColumn,
)
from ...core.encoding.values import MISSING, parse_boolean, parse_category
from ...core.encoding.words import parse_words
from .cells import kind_hint, mapped, na_is_a_code, parsed
from .dates import read_dates
from .kinds import MAX_CATEGORIES, is_sparse
from .loading import spelled_cells
from .numbers import read_numbers
from .options import TableOptions
from .table import Table
from .vectors import Matrix, read_vectors, width_of

MAX_WORDS = 2048
_VOCABULARY_ROWS = 100_000
_SPELLING = "; mend the cell or, if the whole file is spelled that way, pass --%s"


class Feature(NamedTuple):
    column: Column
    cells: pl.Series
    """Values that a request could hold: JSON numbers and booleans, ISO dates, and null for blanks."""
    matrix: Matrix
    """float32 [rows, column.width]."""


def plain_cells(
    table: Table, name: str, column: Column, options: TableOptions
) -> tuple[pl.Series, TableOptions]:
    """`Feature.cells` for a column that has been fitted already, and options that read more of it alike."""
    match column:
        case NumberColumn():
            cells, decimal, _ = read_numbers(table, name, options.decimal, column, _SPELLING % "decimal")
            return cells, replace(options, decimal=decimal)
        case DateColumn():
            cells, order = read_dates(table, name, options.date_order, column, _SPELLING % "date-order")
            return cells, replace(options, date_order=order)
        case _:
            return _as_given(table.frame[name]), options


def fit_feature(table: Table, name: str, kind: Kind, options: TableOptions, before: Column | None) -> Feature:
    hint = kind_hint(name)
    if kind == "number":
        known = before if isinstance(before, NumberColumn) else None
        cells, decimal, unit = read_numbers(table, name, options.decimal, known, hint)
        return _scalar(NumberColumn(name=name, decimal=decimal, unit=unit), cells)
    if kind == "boolean":
        cells = mapped(table, name, _as_given(table.frame[name]), parse_boolean, pl.Boolean, hint)
        return _scalar(BooleanColumn(name=name), cells)
    if kind == "vector":
        return _vector(table, name, before.length if isinstance(before, VectorColumn) else None, hint)
    if kind == "date":
        known = before if isinstance(before, DateColumn) else None
        cells, order = read_dates(table, name, options.date_order, known, hint)
        day = cells.str.head(10).str.to_date("%Y-%m-%d").cast(pl.Int32).median()
        column = DateColumn(
            name=name,
            flags_blanks=cells.has_nulls(),
            fill=day if isinstance(day, float) else 0.0,
            timed=cells.str.contains("T", literal=True).any(),
            order=order,
        )
        return Feature(column, cells, _encoded(table, column, cells))
    cells = _as_given(table.frame[name])
    column = _categories(table, name, cells) if kind == "category" else _vocabulary(table, name, cells)
    return Feature(column, cells, _encoded(table, column, cells))


def _as_given(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        return cells.cast(pl.String).cast(pl.Float64).fill_nan(None)  # A float32 0.1 stays "0.1".
    if cells.dtype.is_nested() or cells.dtype.is_integer() or cells.dtype == pl.Boolean:
        return cells
    return storable(cells)


def storable(cells: pl.Series) -> pl.Series:
    """As JSON can hold them."""
    dtype = cells.dtype
    if dtype in (pl.String, pl.Boolean) or dtype.is_integer() or dtype.is_float():
        return cells
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object, pl.Duration):
        return spelled_cells(cells.to_list()).alias(cells.name)
    return cells.cast(pl.String)


def _scalar(column: NumberColumn | BooleanColumn, cells: pl.Series) -> Feature:
    numbers = cells.cast(pl.Float64).to_numpy()
    blank = np.isnan(numbers)
    fill = 0.0 if blank.all() else float(np.quantile(numbers[~blank], 0.5, method="lower"))
    column = column.model_copy(update={"fill": fill, "flags_blanks": bool(blank.any())})
    parts = [np.where(blank, fill, numbers), blank][: column.width]
    return Feature(column, cells, np.stack(parts, 1, dtype=np.float32))


def _vector(table: Table, name: str, length: int | None, hint: str) -> Feature:
    matrix, blank = read_vectors(table, name, length, hint)
    column = VectorColumn(name=name, length=width_of(matrix), flags_blanks=bool(blank.any()))
    cells = table.frame[name]
    if not is_sparse(cells.dtype):
        cells = pl.select(pl.when(pl.Series(~blank)).then(pl.Series(matrix)).alias(name)).to_series()
    if column.flags_blanks:
        flags = blank[:, None].astype(np.float32)
        dense = isinstance(matrix, np.ndarray)
        matrix = np.hstack([matrix, flags]) if dense else csr_array(hstack([matrix, csr_array(flags)]))
    return Feature(column, cells, matrix)


def _commonest(counts: Counter[Any], limit: int) -> list[str]:
    """Sorted, so that neither the order of rows nor small changes in counts move a place."""
    return sorted(sorted(counts, key=lambda key: (-counts[key], key))[:limit])


def _categories(table: Table, name: str, cells: pl.Series) -> CategoryColumn:
    values, times = cells.alias("value").value_counts().iter_columns()
    counts: Counter[str | None] = Counter()
    hint = f"; for free text, pass --kind {name + '=text'!r}"
    for key, count in zip(parsed(table, name, values, parse_category, hint), times, strict=True):
        counts[key] += count
    # A request sends null where a file has NULL, and both must mean the same.
    missing = MISSING if na_is_a_code(map(str, values.drop_nulls())) else MISSING | {"na"}
    blanks = sum(counts.pop(key, 0) for key in (None, *missing))
    return CategoryColumn(name=name, flags_blanks=blanks > 0, categories=_commonest(counts, MAX_CATEGORIES))


def _vocabulary(table: Table, name: str, cells: pl.Series) -> TextColumn:
    """The words that most rows hold. One that a single row holds says nothing about any other."""
    counts: Counter[str] = Counter()
    for words in parsed(table, name, cells.gather_every(len(cells) // _VOCABULARY_ROWS + 1), parse_words):
        counts.update(set(words or ()))
    shared = Counter({word: count for word, count in counts.items() if count > 1})
    short = (
        cells.filter(cells.str.strip_chars().str.len_bytes() <= 4) if cells.dtype == pl.String else cells[:0]
    )
    blanks = cells.has_nulls() or None in map(parse_words, short.unique())
    return TextColumn(name=name, flags_blanks=blanks, words=_commonest(shared, MAX_WORDS))


def _encoded(table: Table, column: Column, cells: pl.Series) -> csr_array:
    """Through the very writer that requests go through, once for each distinct value."""
    write = writer_of(column)

    def entries(value: Any) -> dict[int, float]:
        write(value, out := {})
        return out

    first = cells.to_frame("cell").with_row_index().select(pl.col("index").first().over("cell")).to_series()
    is_first = first.to_numpy() == np.arange(len(cells))
    indices, data, indptr = array("i"), array("f"), array("i", [0])
    for row in parsed(table, column.name, cells.filter(is_first), entries):
        indices.extend(row)
        data.extend(row.values())
        indptr.append(len(indices))
    distinct = csr_array((data, indices, indptr), shape=(len(indptr) - 1, column.width), dtype=np.float32)
    distinct.sort_indices()
    distinct.eliminate_zeros()
    return distinct if is_first.all() else csr_array(distinct[(np.cumsum(is_first) - 1)[first.to_numpy()]])
