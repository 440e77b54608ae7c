"""A split that the user chose: by a column of its own, or by time."""

import numpy as np
import polars as pl

from ...core.encoding.dates import days_of, parse_date
from ...core.encoding.values import BLANKS
from ...core.errors import InputError, brief
from ..graph import Role
from .cells import mapped
from .dates import read_dates
from .ids import as_names
from .kinds import kind_of
from .numbers import read_numbers
from .options import TableOptions
from .table import Table, counted

_ROLES = {
    **dict.fromkeys(BLANKS, Role.NONE.value),
    **dict.fromkeys(("train", "training"), Role.TRAIN.value),
    **dict.fromkeys(("validation", "valid", "val", "dev"), Role.VALIDATION.value),
    **dict.fromkeys(("test", "testing"), Role.TEST.value),
}
_TIME_SHARES = (0.6, 0.8)


def _roles(table: Table, name: str) -> pl.Series:
    words = as_names(table, name).fill_null("").str.strip_chars().str.to_lowercase()
    return words.replace_strict(_ROLES, default=None, return_dtype=pl.Int8)


def evident_split(table: Table) -> str | None:
    """A column called "split" that holds roles is no feature."""
    name = table.find("split")
    if name is None or table.frame[name].dtype not in (pl.String, pl.Categorical, pl.Enum):
        return None
    roles = _roles(table, name)
    return name if (roles == Role.TRAIN.value).any() else None


def roles_by_column(table: Table, name: str) -> np.ndarray:
    roles = _roles(table, name)
    if roles.has_nulls():
        expected = f"train, validation, test or a blank; if this is no split, pass --ignore {name!r}"
        raise table.fault(roles.is_null().arg_true()[0], name, expected)
    return roles.to_numpy(writable=True)


def roles_by_time(table: Table, name: str, labels: np.ndarray, options: TableOptions) -> np.ndarray:
    """The oldest 60% of labelled nodes train and the newest 20% test. Nodes of one moment stay together."""
    given = {table.column(column, "--kind"): kind.lower() for column, kind in options.kinds.items()}
    if (given.get(name) or kind_of(table, name)) == "date":
        dates = read_dates(table, name, options.date_order).values
        cells = mapped(table, name, dates, lambda text: (at := parse_date(text)) and days_of(at), pl.Float64)
    else:
        cells = read_numbers(table, name, options.decimal, hint=" or a date, for --split-by-time").values
    times = cells.cast(pl.Float64).to_numpy()
    moments, counts = np.unique(times[(labels >= 0) & ~np.isnan(times)], return_counts=True)
    if len(moments) < 3:
        raise InputError(
            f"--split-by-time: found {counted(len(moments), 'different time')} on the labelled rows of "
            f"{brief(name)}, expected at least 3"
        )
    before = (np.cumsum(counts) - counts) / counts.sum()
    validation, test = (int(np.abs(before - share).argmin()) for share in _TIME_SHARES)
    test = max(2, test)
    roles = np.searchsorted(moments[[min(max(1, validation), test - 1), test]], times, "right")
    return np.where(np.isnan(times), Role.NONE, roles).astype(np.int8)


def describe_split(name: str, roles: np.ndarray, labels: np.ndarray) -> str:
    none, train, validation, test = np.bincount(roles[labels >= 0] + 1, minlength=4)
    rest = f"; {none:,} with a blank there are in none of them" if none else ""
    return (
        f"Split by {brief(name)}: {train:,} train, {validation:,} validation and {test:,} test labels{rest}."
    )
