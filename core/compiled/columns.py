"""Reading a node's raw columns. Plain values are looked up or copied; the others are left to the encoder.

The tables come from the encoder, through `reader.py`:
    plan   [columns, 4]: each one's kind, where its numbers start and stop, and how many a value has
    blank  the vector of a node that gives no values
    index  an `IdIndex` of `key`s: column names, categories and words
    places for each key, its column's number or its place in the vector
"""

from typing import Any

import numpy as np

from .compiling import inner, shared
from .lookup import find
from .tokens import (
    CLOSE,
    CLOSE_LIST,
    COMMA,
    FAILED,
    NINE,
    ONE,
    OPEN,
    OPEN_LIST,
    QUOTE,
    ZERO,
    is_text,
    name_at,
    number_at,
    numbers_at,
    skip_space,
    string_end,
    text,
    value_at,
)

OTHER, NUMBER, BOOLEAN, CATEGORY, TEXT, VECTOR = range(6)
NAMES = -1
"""The owner of the keys that are column names."""
LONGEST = 1000
"""Longer texts are left to the encoder, which knows their limits."""
PREFIX = 3
_DEEPEST = 100
"""A left value is parsed apart from its request, where the limit on nesting would count too few levels."""
_NULL, _TRUE, _FALSE = text(b"null"), text(b"true"), text(b"false")
_A, _Z, _LOWER = *b"az", 32


def key(owner: int, spelled: str) -> str:
    return "".join(chr(owner >> 7 * digit & 127) for digit in range(PREFIX)) + spelled


@shared
def _place(body: bytes, start: np.uint64, stop: np.uint64, owner: int, tables: Any, room: np.ndarray) -> int:
    """That of a name as it is spelled, or of a column's value in lower case; -1 if there is none."""
    size = np.int64(stop - start)
    if size > LONGEST:
        return -1
    for digit in range(PREFIX):
        room[digit] = owner >> 7 * digit & 127
    for j in range(size):
        byte = body[start + np.uint64(j)]
        room[PREFIX + j] = byte | _LOWER if owner != NAMES and _A <= byte | _LOWER <= _Z else byte
    _, _, places, keys, offsets, starts, rows = tables
    found = find(room[: PREFIX + size], keys, offsets, starts, rows)
    return places[found] if found >= 0 else -1


@inner
def _words(body: bytes, at: np.uint64, stop: np.uint64, column: int, tables: Any, row: Any, room: Any) -> Any:
    """False if there are none. The encoder's rule for ASCII: runs of letters and digits."""
    some = False
    while at < stop:
        start = at
        while ZERO <= body[at] <= NINE or _A <= body[at] | _LOWER <= _Z:
            at += ONE
        place = _place(body, start, at, column, tables, room) if at > start else -1
        if place >= 0:
            row[place] = 1
        some, at = some or at > start, at + ONE
    return some


@inner
def _plain(body: bytes, at: np.uint64, column: int, tables: Any, row: Any, numbers: Any, room: Any) -> Any:
    """Past the value at `at`, if it could be written to its column's zeros."""
    kind, first = tables[0][column, 0], tables[0][column, 1]
    if kind == NUMBER:
        end, row[first] = number_at(body, at)
        return end
    if kind == BOOLEAN:
        true = body[at] == _TRUE[0]
        end, row[first] = at + np.uint64(5 - true), true
        return end if is_text(body, at, end, _TRUE if true else _FALSE) else FAILED
    if kind == VECTOR and body[at] == OPEN_LIST:
        end, count = numbers_at(body, at, numbers, np.uint64(0))
        if end != FAILED and count == tables[0][column, 3]:
            for j in range(tables[0][column, 3]):
                row[first + j] = numbers[j]
            return end
    if kind in (CATEGORY, TEXT):
        end, start, stop = name_at(body, at)
        if end != FAILED and kind == TEXT and 4 < stop - start <= LONGEST:  # Shorter ones may spell a blank.
            return end if _words(body, start, stop, column, tables, row, room) else FAILED
        place = _place(body, start, stop, column, tables, room) if end != FAILED and kind == CATEGORY else -1
        if place >= 0:
            row[place] = 1
            return end
    return FAILED


@inner
def _value_end(body: bytes, at: np.uint64) -> np.uint64:
    """The comma or brace after an object's value. What lies before it is one JSON value or not JSON."""
    depth = 0
    while at != FAILED and body[at] and 0 <= depth <= _DEEPEST:
        if not depth and (body[at] == COMMA or body[at] == CLOSE):
            return at
        depth += (body[at] == OPEN or body[at] == OPEN_LIST) - (body[at] == CLOSE or body[at] == CLOSE_LIST)
        at = string_end(body, at) if body[at] == QUOTE else at + ONE
    return FAILED


@shared
def read_columns(body: bytes, at: np.uint64, node: int, tables: Any, row: Any, work: Any) -> np.uint64:
    """From an object's opening brace to past its closing one.

    A value that isn't plain is added to `left`, with a comma, and its node and column to `owners`. `counts`
    holds how much of those two is used, and then the last node that gave each column.
    """
    plan, blank = tables[0], tables[1]
    numbers, room, left, owners, counts = work
    for j in range(len(row)):
        row[j] = blank[j]
    while True:
        start = skip_space(body, at + ONE)
        stop = string_end(body, start)
        at = value_at(body, stop)
        column = -1 if at == FAILED else _place(body, start + ONE, stop - ONE, NAMES, tables, room)
        if column < 0 or counts[2 + column] == node + 1:
            return FAILED
        counts[2 + column], end = node + 1, at + np.uint64(len(_NULL))
        if not is_text(body, at, end, _NULL):
            cells = row[plan[column, 1] : plan[column, 2]]
            for j in range(len(cells)):
                cells[j] = 0
            end = _plain(body, at, column, tables, row, numbers, room)
            if end == FAILED or (
                body[skip_space(body, end)] != COMMA and body[skip_space(body, end)] != CLOSE
            ):
                end = _value_end(body, at)
                if end == FAILED:
                    return FAILED
                for j in range(len(cells)):
                    cells[j] = 0
                for place in range(at, end):
                    left[counts[0]], counts[0] = body[place], counts[0] + 1
                left[counts[0]], owners[counts[1]], owners[counts[1] + 1] = COMMA, node, column
                counts[0], counts[1] = counts[0] + 1, counts[1] + 2
        at = skip_space(body, end)
        if body[at] != COMMA:
            return at + ONE if body[at] == CLOSE else FAILED
