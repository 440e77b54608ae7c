"""A column of dates, with its order of day and month."""

from datetime import time
from typing import NamedTuple

import polars as pl

from ...core.encoding.dates import AmbiguousDate, parse_date
from ...core.encoding.schema import DateColumn, DateOrder
from ...core.encoding.values import Expected
from .cells import mapped
from .table import Table

_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy")
_YEAR_LAST = r"^\s*[0-9]{1,2}[-/. ]+[0-9]{1,2}[-/., ]+[0-9]"


class Dates(NamedTuple):
    values: pl.Series
    """In ISO 8601, with a time only where there is one."""
    order: DateOrder | None


def is_date(value: str) -> bool:
    return any(_fits(value, order) for order in _ORDERS)


def _fits(value: str, order: DateOrder | None) -> bool:
    try:
        parse_date(value, order)
    except Expected:
        return False
    return True


def read_dates(
    table: Table, name: str, order: DateOrder | None, before: DateColumn | None = None, hint: str = ""
) -> Dates:
    cells = table.frame[name]
    if cells.dtype.is_nested():
        raise table.fault(cells.is_not_null().arg_max() or 0, name, f"a date{hint}")
    cells = cells.cast(pl.String)
    order = order or _shown_order(cells) or (before.order if before else None)

    def iso(value: str) -> str | None:
        try:
            moment = parse_date(value, order)
        except AmbiguousDate as error:
            raise table.fault(
                (cells == value).arg_true()[0], name, f"{error}; pass --date-order dmy or mdy"
            ) from None
        if moment is None:
            return None
        return (moment if moment.tzinfo or moment.time() != time.min else moment.date()).isoformat()

    return Dates(mapped(table, name, cells, iso, pl.String, hint), order)


def _shown_order(cells: pl.Series) -> DateOrder | None:
    """The order under which more of the values are dates."""
    days = cells.str.extract(rf"({_YEAR_LAST}+)").drop_nulls().unique().to_list()
    day_first, month_first = (sum(_fits(day, order) for day in days) for order in _ORDERS)
    return None if day_first == month_first else "dmy" if day_first > month_first else "mdy"
