"""What kind of feature a column is, or why it is none."""

import re
from typing import NamedTuple

import polars as pl

from ...core.encoding.schema import Kind
from ...core.encoding.values import BOOLEANS, parse_vector
from ...core.encoding.words import parse_words
from .cells import attempt, sample_of
from .dates import is_date
from .ids import named_like_id
from .numbers import is_number, unit_of
from .table import Table

MAX_CATEGORIES = 1000
_ENOUGH = 20
"""With fewer values than this, being distinct is no sign of being an id."""
_ROW_NUMBERS = re.compile(r"Unnamed: 0(\.\d+)?")
_NUMBERED = re.compile(
    r"(?i:[\W_](no|nr|num|number)\.?$|(user|account|customer|product|item|order)id$)|[a-z](No|Number)$"
)
_BITS = ("0", "1", "0.0", "1.0")


class Unusable(NamedTuple):
    reason: str


_BLANK = Unusable("it has no values")
_ID = Unusable("it is another id")


def kind_of(table: Table, name: str) -> Kind | Unusable:
    cells = table.frame[name]
    dtype = cells.dtype
    if dtype.is_float():
        cells = cells.fill_nan(None)
    if cells.null_count() == len(cells):
        return _BLANK
    if dtype == pl.String:
        return _kind_of_text(name, cells.drop_nulls())
    if dtype.is_numeric():
        return _kind_of_numbers(name, cells.drop_nulls().cast(pl.Float64))
    if dtype == pl.Boolean:
        return "boolean"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    if dtype in (pl.Categorical, pl.Enum):
        filled = cells.drop_nulls()
        return _ID if _ENOUGH <= 0.95 * len(filled) <= filled.n_unique() else "category"
    if isinstance(dtype, pl.List | pl.Array) and (dtype.inner == pl.String or dtype.inner.is_numeric()):
        return "text" if dtype.inner == pl.String else "vector"
    if is_sparse(dtype):
        return "vector"
    return Unusable(f"values of type {dtype.base_type()} are not supported")


def is_sparse(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Struct) and {"size", "indices", "values"} <= set(dtype.to_schema())


def _kind_of_numbers(name: str, numbers: pl.Series) -> Kind | Unusable:
    if not (numbers == numbers.floor()).all():
        return "number"
    if _ROW_NUMBERS.fullmatch(name):  # Repeated, where pandas saved several frames as one.
        return _ID
    distinct = numbers.n_unique()
    if distinct < 0.95 * len(numbers):
        return "category" if named_like_id(name) and name.lower() != "index" else "number"
    low, high = numbers.sort()[[0, -1]]
    serial = high - low < 1.1 * len(numbers) or 1e14 < high < float("inf")
    named = named_like_id(name) or (_NUMBERED.search(name) and len(numbers) >= _ENOUGH)
    return _ID if named or (serial and len(numbers) >= 5 * _ENOUGH) else "number"


def _kind_of_text(name: str, cells: pl.Series) -> Kind | Unusable:
    numbers = cells.cast(pl.Float64, strict=False).fill_nan(None).drop_nulls()
    # A leading zero marks a code, such as a postcode.
    coded = len(numbers) > 0 and cells.str.contains(r"^0[0-9]+$").any()
    if len(numbers) == len(cells) and not coded:
        return _kind_of_numbers(name, numbers)
    sample = sample_of(cells)
    if not sample:
        return _BLANK
    examples = list(dict.fromkeys(sample))
    if _are_booleans(examples) and cells.n_unique() < 100 and _are_booleans(sample_of(cells.unique())):
        return "boolean"
    unit = unit_of(sample)
    if not coded and not named_like_id(name):
        fits = {value: is_number(value, unit) for value in examples}
        # One word, however often it stands in for a number, makes no categories of all the numbers.
        if _mostly([fits[value] for value in sample]) or (len(fits) > _ENOUGH and _mostly([*fits.values()])):
            return _kind_of_numbers(name, numbers) if len(numbers) > 0.5 * len(cells) else "number"
    if _mostly([not value.isdecimal() and is_date(value) for value in sample]):
        return "date"
    if _mostly([_is_vector(value) for value in sample[:50]]):
        return "vector"

    distinct = cells.n_unique()
    words = sum(len(attempt(parse_words, value) or "") for value in examples) / len(examples)
    spaced = sum(not re.fullmatch(r"[!-+\--:<-{}~]+", value) for value in examples) > 0.2 * len(examples)
    if distinct >= 0.95 * len(cells) and (named_like_id(name) or (len(cells) >= _ENOUGH and not spaced)):
        return _ID
    varied = distinct > MAX_CATEGORIES or (distinct > 0.2 * len(cells) and distinct >= min(30, len(cells)))
    return "text" if words >= 8 or (spaced and words >= 1.5 and varied) else "category"


def _are_booleans(values: list[str]) -> bool:
    words = {value.strip().lower() for value in values}.difference(_BITS)
    return bool(words) and words <= BOOLEANS.keys()


def _mostly(fits: list[bool]) -> bool:
    """Whether the misfits are few enough to be mistakes, which the column's reader will then point out."""
    misfits = len(fits) - sum(fits)
    return misfits <= 0.1 * len(fits) or (misfits == 1 and len(fits) > 3)


def _is_vector(value: str) -> bool:
    vector = attempt(parse_vector, value)
    return vector is not None and len(vector) >= (
        1 if value.lstrip()[0] in "[{(" and value[-1] in "]})" else 5
    )
