"""Running the encoder's parsers over a column, once for each distinct value."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import polars as pl

from ...core.encoding.values import BLANKS, BOOLEANS, MISSING, Expected
from .table import Table

T = TypeVar("T")

_SAMPLE = 500


def parsed(
    table: Table, name: str, values: pl.Series, parse: Callable[[Any], T], hint: str = ""
) -> Iterator[T]:
    """`values` are among those of the column `name`, so that a bad one can be traced to its row."""
    for start in range(0, len(values), 50_000):
        for value in values.slice(start, 50_000).to_list():
            try:
                yield parse(value)
            except Expected as error:
                cells = table.frame[name]
                row = (cells if cells.dtype.is_nested() else cells.cast(values.dtype)).to_list().index(value)
                raise table.fault(row, name, f"{error}{hint}") from None


def mapped(
    table: Table, name: str, cells: pl.Series, parse: Callable[[Any], Any], dtype: Any, hint: str = ""
) -> pl.Series:
    distinct = cells.drop_nulls().unique(maintain_order=True)
    results = pl.Series(list(parsed(table, name, distinct, parse, hint)), dtype=dtype)
    if not len(distinct):
        return results.extend_constant(None, len(cells)).alias(name)
    return cells.replace_strict(distinct, results, default=None, return_dtype=dtype).alias(name)


def sample_of(cells: pl.Series) -> list[str]:
    """Values from all over a column of strings, without blanks in any spelling."""
    cells = cells.drop_nulls()
    sample = cells.gather_every(len(cells) // _SAMPLE + 1).to_list()
    sample = [value for value in sample if value.strip().lower() not in BLANKS]
    if len(sample) < _SAMPLE // 10 < len(cells):
        cells = cells.filter(~cells.str.strip_chars().str.to_lowercase().is_in(list(BLANKS)))
        sample = cells.gather_every(len(cells) // _SAMPLE + 1).to_list()
    return sample


def na_is_a_code(values: Iterable[str]) -> bool:
    """Beside "EU" and "SA", or "Cl" and "Fe", "NA" is a value and no blank."""
    return all(
        value.isalpha() and len(value) <= 4 and not value.islower() and value.lower() not in BOOLEANS
        for value in values
        if value.strip() and value.lower() not in MISSING | {"na"}
    )


def attempt(parse: Callable[..., T], *arguments: Any) -> T | None:
    try:
        return parse(*arguments)
    except Expected:
        return None


def kind_hint(name: str) -> str:
    return f"; mend or blank the cell, or pass --kind {name + '=category'!r} or --ignore {name!r}"
