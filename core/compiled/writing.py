"""Predictions as JSON."""

from typing import Any

import numpy as np
from numba import types

from .compiling import BYTES, entry, given, inner, shared
from .tokens import BACKSLASH, CLOSE_LIST, COMMA, ONE, QUOTE, text
from .wide import WIDE, copy_wide, matches, trailing_zeros

PADDING = bytes(WIDE)
"""Each source ends with this, since copying in whole steps leaves the processor no branch to guess."""
MOST_RANKED = 99
"""The largest `top_k`: ranking takes that many steps for each class."""
_PARTS = (
    b'{"id":',
    b"null",
    rb"\u00",
    b',"label":',
    b',"confidence":',
    b',"probabilities":{',
    b'},"neighbors_used":',
)
_ID, _NULL, _ESCAPE, _LABEL, _CONFIDENCE, _PROBABILITIES, _USED = range(len(_PARTS))
_FIELDS, _CUTS = text(b"".join(_PARTS) + PADDING), np.cumsum([0, *map(len, _PARTS)])
_HEX = text(b"0123456789abcdef")
_DATA, _OFFSETS = given(types.uint8), given(types.int64)


@inner
def _put(out: np.ndarray, kept: np.uint64, source: Any, start: int, stop: int) -> np.uint64:
    while stop - start > WIDE:
        copy_wide(out, kept, source, start)
        kept, start = kept + np.uint64(WIDE), start + WIDE
    copy_wide(out, kept, source, start)
    return kept + np.uint64(stop - start)


@inner
def _put_part(out: np.ndarray, kept: np.uint64, part: int) -> np.uint64:
    return _put(out, kept, _FIELDS, _CUTS[part], _CUTS[part + 1])


@inner
def _put_id(out: np.ndarray, kept: np.uint64, name: np.ndarray) -> np.uint64:
    if not len(name):
        return _put_part(out, kept, _NULL)
    out[kept], kept = QUOTE, kept + ONE
    for byte in name:
        if byte < 32 or byte in (QUOTE, BACKSLASH):
            kept = _put_part(out, kept, _ESCAPE)
            out[kept], kept, byte = _HEX[byte // 16], kept + ONE, _HEX[byte % 16]
        out[kept], kept = byte, kept + ONE
    out[kept] = QUOTE
    return kept + ONE


@shared
def _rank(row: np.ndarray, order: np.ndarray) -> None:
    """The likeliest classes into `order`; of equal ones, the earlier first."""
    for column in range(len(row)):
        place = min(column, len(order))
        while place and row[column] > row[order[place - 1]]:
            if place < len(order):
                order[place] = order[place - 1]
            place -= 1
        if place < len(order):
            order[place] = column


@entry(
    BYTES,
    given(types.float32, 2),
    _OFFSETS,
    _OFFSETS,
    _DATA,
    _OFFSETS,
    BYTES,
    _OFFSETS,
    BYTES,
    types.int64[:, ::1],
)
def write_predictions(
    table: bytes,
    probabilities: np.ndarray,
    used: np.ndarray,
    top_k: np.ndarray,
    ids: np.ndarray,
    id_ends: np.ndarray,
    keys: bytes,
    key_ends: np.ndarray,
    ending: bytes,
    found: np.ndarray,
) -> np.ndarray:
    """Each node's prediction as a JSON object that is left open, and then `ending`.

    `table` is `probabilities` as JSON, and `keys` holds `"class":` for each class; both are padded. An empty
    id is null, and a `top_k` of 0 means every class in its own order. `found[0]` gets where each text ends,
    and `found[1]` each winning class.
    """
    rows, classes = probabilities.shape
    each = 2 * len(keys) + classes + len(ending) + 2 * WIDE + len(_FIELDS)
    out = np.empty(len(table) + 6 * (id_ends[-1] - id_ends[0]) + rows * each, np.uint8)
    starts, order = np.empty(classes + 1, np.int64), np.empty(classes, np.int64)
    at, kept = 2, np.uint64(0)
    for row in range(rows):
        starts[0], column = at, 0
        while column < classes:
            ends = matches(table, at, COMMA) | matches(table, at, CLOSE_LIST)
            while ends and column < classes:
                column += 1
                starts[column], ends = at + np.int64(trailing_zeros(ends)) + 1, ends & (ends - ONE)
            at += WIDE
        at, ranked = starts[classes] + 2, min(top_k[row], classes)
        _rank(probabilities[row], order[: max(ranked, 1)])
        winner = order[0]
        kept = _put_id(out, _put_part(out, kept, _ID), ids[id_ends[row] : id_ends[row + 1]])
        kept = _put(out, _put_part(out, kept, _LABEL), keys, key_ends[winner], key_ends[winner + 1] - 1)
        kept = _put(out, _put_part(out, kept, _CONFIDENCE), table, starts[winner], starts[winner + 1] - 1)
        kept = _put_part(out, kept, _PROBABILITIES)
        for place in range(ranked or classes):
            column = np.uint64(order[place] if ranked else place)
            kept = _put(out, kept, keys, key_ends[column], key_ends[column + ONE])
            copy_wide(out, kept, table, starts[column])
            kept += np.uint64(starts[column + ONE] - starts[column])
            out[kept - ONE] = COMMA
        kept, count, power = _put_part(out, kept - ONE, _USED), max(used[row], 0), 1
        while 10 * power <= count:
            power *= 10
        while power:
            out[kept], kept, power = _HEX[count // power % 10], kept + ONE, power // 10
        for place in range(len(ending)):
            out[kept], kept = ending[place], kept + ONE
        found[0, row], found[1, row] = kept, winner
    return out[:kept]
