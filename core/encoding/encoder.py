"""The fitted encoder."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from math import cos, sin, tau
from typing import Any

import numpy as np

from ..errors import InputError, brief
from ..stamp import STAMP_COLUMN
from .dates import days_of, parse_date
from .schema import (
    BooleanColumn,
    CategoryColumn,
    Column,
    DateColumn,
    FeatureSchema,
    NumberColumn,
    TextColumn,
    VectorColumn,
)
from .values import BLANKS, FLOAT32_MAX, Expected, parse_boolean, parse_category, parse_number, parse_vector
from .words import parse_words

Writer = Callable[[Any, Any], bool | None]
"""`write(value, out)` sets `out[place]` for the value's numbers, and is true for an unseen category.

`out` starts as zeros: a view of the vector for a request, a dict for a sparse row in training.
"""


class Encoder:
    def __init__(self, schema: FeatureSchema) -> None:
        self.schema = schema
        self.writers: dict[str, Writer] = {}
        start = 0
        for column in schema.columns or []:
            self.writers[column.name] = writer_of(column, start)
            start += column.width
        self.ignored = [name for name in (*schema.ignored, STAMP_COLUMN) if name not in self.writers]
        self._known = frozenset([*self.writers, *self.ignored])

    def encode(self, values: Mapping[str, Any]) -> tuple[np.ndarray, int]:
        """One node's float32 vector, and how many of its categories training never saw."""
        if self.schema.columns is None and self.schema.width:
            raise InputError(f"features: found columns, expected a list of {self.schema.width} numbers")
        if not self._known.issuperset(values):
            raise self._unknown(next(name for name in values if name not in self._known))
        vector = np.zeros(self.schema.width, np.float32)
        out, get, unseen = vector.data, values.get, 0
        for name, write in self.writers.items():
            try:
                if write(get(name), out):
                    unseen += 1
            except Expected as error:
                raise InputError(f"features.{name}: found {brief(get(name))}, expected {error}") from None
        return vector, unseen

    def _unknown(self, name: object) -> InputError:
        names = list(self.writers)
        close = get_close_matches(str(name)[:100].lower(), names[:200], 1)
        expected = brief(close[0]) if close else f"one of {brief(names, 200)}" if names else "no columns"
        return InputError(f"features: found the unknown column {brief(name)}, expected {expected}")


def places_of(column: Column, start: int) -> dict[str, int]:
    """Where in the vector each of the column's categories or words has its 1."""
    if isinstance(column, CategoryColumn | TextColumn):
        known = column.words if isinstance(column, TextColumn) else column.categories
        return {value: place for place, value in enumerate(known, start)}
    return {}


def writer_of(column: Column, start: int = 0) -> Writer:
    """The writer of a column whose numbers begin at `start`."""
    flag, places = start + column.size, places_of(column, start)

    def blank(out: Any) -> None:
        if isinstance(column, NumberColumn | BooleanColumn | DateColumn):
            out[start] = column.fill
        if column.flags_blanks:
            out[flag] = 1.0

    match column:
        case NumberColumn(decimal=decimal, unit=unit):

            def write(value: Any, out: Any) -> bool | None:
                if type(value) not in (float, int) or not -FLOAT32_MAX <= value <= FLOAT32_MAX:
                    value = parse_number(value, decimal, unit)
                    if value is None:
                        return blank(out)
                out[start] = value

        case BooleanColumn():

            def write(value: Any, out: Any) -> bool | None:
                if type(value) is not bool and (value := parse_boolean(value)) is None:
                    return blank(out)
                out[start] = value

        case CategoryColumn():

            def write(value: Any, out: Any) -> bool | None:
                # A plain word in ASCII needs nothing but lower case to be its own key.
                place = places.get(value.lower()) if type(value) is str and value.isascii() else None
                if place is None:
                    if (key := parse_category(value)) is None:
                        return blank(out)
                    if (place := places.get(key)) is None:
                        return blank(out) if key in BLANKS else True
                out[place] = 1.0

        case DateColumn(order=order):
            cycles = [(start + 1, 365.2425), (start + 3, 7.0), (start + 5, 1.0)][: column.size // 2]

            def write(value: Any, out: Any) -> bool | None:
                if (moment := parse_date(value, order)) is None:
                    return blank(out)
                out[start] = days = days_of(moment)
                for place, period in cycles:
                    angle = days % period / period * tau
                    out[place], out[place + 1] = sin(angle), cos(angle)

        case TextColumn():

            def write(value: Any, out: Any) -> bool | None:
                if (words := parse_words(value)) is None:
                    return blank(out)
                for word in words:
                    if word in places:
                        out[places[word]] = 1.0

        case VectorColumn(length=length):

            def write(value: Any, out: Any) -> bool | None:
                if (vector := parse_vector(value, length)) is None:
                    return blank(out)
                out[start:flag] = vector

    return write
