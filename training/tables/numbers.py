"""A column of numbers, with its decimal mark and its unit."""

import re
import unicodedata
from collections import Counter
from typing import NamedTuple

import polars as pl

from ...core.encoding.schema import DecimalMark, NumberColumn
from ...core.encoding.values import FLOAT32_MAX, parse_number
from .cells import attempt, mapped, sample_of
from .table import Table

_UNIT = re.compile(
    r"[-+(\u2212]?\s*(?:([A-Z]{0,2}[$£¥\u20a0-\u20bf]|[A-Z]{3}(?= ))[-\d.,' ]+"
    r"|[\d.,' ]*\d\s*([^\d\s.,:/()+-][^\d()]{0,9}))\)?"
)
_EITHER = r"^[^0-9]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*$"
_WITH_COMMA = r"^-?[0-9]+(,[0-9]+)?$"


class Numbers(NamedTuple):
    values: pl.Series
    decimal: DecimalMark
    unit: str


def unit_of(sample: list[str]) -> str:
    """A currency on any of the values, or another unit on nearly all of them."""
    matches = (_UNIT.fullmatch(unicodedata.normalize("NFKC", value[:100]).strip()) for value in sample)
    units = Counter(match[1] or match[2] for match in matches if match)
    for unit, count in units.most_common(1):
        if count >= 0.9 * len(sample) or unicodedata.category(unit[-1]) == "Sc":
            return unit
    return ""


def is_number(value: str, unit: str) -> bool:
    return any(attempt(parse_number, value, mark, unit) is not None for mark in ("point", "comma"))


def read_numbers(
    table: Table, name: str, decimal: DecimalMark | None, before: NumberColumn | None = None, hint: str = ""
) -> Numbers:
    """Nulls for blanks. `before` is the column as a model knows it, and settles what the file leaves open."""
    cells, unit = table.frame[name], before.unit if before else ""
    if cells.dtype.is_numeric() or cells.dtype == pl.Null:
        mark = decimal or (before.decimal if before else "point")
        values = cells.cast(pl.Float64).fill_nan(None)
    elif cells.dtype.is_nested():
        raise table.fault(cells.is_not_null().arg_max() or 0, name, f"a number{hint}")
    else:
        cells = cells.cast(pl.String)
        values = cells.cast(pl.Float64, strict=False).fill_nan(None)
        odd = cells.filter(values.is_null())
        if odd.null_count() < len(odd) and not before:
            unit = unit_of(sample_of(cells))
        mark = decimal or _decimal_mark(table, cells, odd, unit, before)
        if mark == "comma":
            plain = pl.when(cells.str.contains(_WITH_COMMA)).then(cells.str.replace(",", ".", literal=True))
            values = pl.select(plain.cast(pl.Float64)).to_series()
        if values.null_count() > cells.null_count():
            rest = pl.select(pl.when(values.is_null()).then(cells)).to_series()
            spelled = mapped(table, name, rest, lambda text: parse_number(text, mark, unit), pl.Float64, hint)
            values = values.fill_null(spelled)
    if len(large := (values.abs() > FLOAT32_MAX).arg_true()):
        raise table.fault(large[0], name, "a finite number that fits float32, or a blank")
    if (values == values.floor()).all() and not (values.abs() >= 2**53).any():
        values = values.cast(pl.Int64)
    return Numbers(values.alias(name), mark, unit)


def _decimal_mark(
    table: Table, cells: pl.Series, odd: pl.Series, unit: str, before: NumberColumn | None
) -> DecimalMark:
    default = before.decimal if before else "point"
    marked = cells.filter(cells.str.contains_any([".", ","]))
    if not len(marked):
        return default
    either = marked.str.contains(_EITHER)
    if mark := _shown_mark(sample_of(marked.filter(~either))[:100], unit):
        return mark
    if before or not either.any():
        return default
    others = [column for column in table.frame.head(500).iter_columns() if column.dtype == pl.String]
    shown = {_shown_mark(sample, unit_of(sample)) for sample in map(sample_of, others[:50])} - {None}
    if len(shown) == 1:
        return "comma" if "comma" in shown else "point"
    if table.separator != ";" and not odd.str.contains(",", literal=True).any():
        return default
    raise table.fault(
        cells.str.contains(_EITHER).arg_true()[0],
        cells.name,
        "a number that reads one way only: say which is the decimal mark, with --decimal point or comma",
    )


def _shown_mark(sample: list[str], unit: str) -> DecimalMark | None:
    """The mark under which more of the values are numbers, if most are numbers at all."""
    point, comma = (
        sum(attempt(parse_number, value, mark, unit) is not None for value in sample)
        for mark in ("point", "comma")
    )
    if point == comma or 2 * max(point, comma) <= len(sample):
        return None
    return "point" if point > comma else "comma"
