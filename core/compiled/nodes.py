"""Reading plain nodes from JSON into arrays. Whatever is in doubt is left to a JSON parser.

A plain node has any of an id, features in one of their three forms, and neighbors. If it is a whole request,
it may also have the model's name and `top_k`.
"""

from typing import Any

import numpy as np
from numba import types

from .columns import LONGEST, PREFIX, read_columns
from .compiling import BYTES, entry, given, inner
from .hop import FRESH, SKIPPED, STORED
from .tokens import (
    CLOSE,
    CLOSE_LIST,
    COMMA,
    FAILED,
    MINUS,
    NINE,
    ONE,
    OPEN,
    OPEN_LIST,
    POINT,
    ZERO,
    digits_at,
    is_text,
    name_at,
    numbers_at,
    skip_space,
    text,
    value_at,
    word_end,
)
from .writing import MOST_RANKED

STATUS, ID_ENDS, NEIGHBOR_ENDS, TOP_K, LISTS = range(5)
"""The rows of `facts`, where column 0 is zeros and column i + 1 is node i's. LISTS: it has `neighbors`."""

_ID, _FEATURES, _SPARSE, _NEIGHBORS, _MODEL, _TOP_K, _INDICES, _VALUES = (
    text(b'"%b"' % key) for key in b"id features sparse_features neighbors model top_k indices values".split()
)
_ID_SEEN, _VECTOR_SEEN, _NEIGHBORS_SEEN, _MODEL_SEEN, _TOP_K_SEEN = 1, 2, 4, 8, 16


@inner
def _append(body: bytes, at: np.uint64, data: np.ndarray, kept: int) -> tuple[np.uint64, int]:
    """Past the id at `at`, and how much of `data` is used with it added."""
    end, start, stop = name_at(body, at)
    for place in range(start, start if end == FAILED else stop):
        data[kept], kept = body[place], kept + 1
    return end, kept


@inner
def _neighbors(
    body: bytes, at: np.uint64, names: np.ndarray, ends: np.ndarray, count: int
) -> tuple[Any, int]:
    """Past the list at `at`, and the new count of `names`."""
    if body[at] != OPEN_LIST:
        return FAILED, count
    if body[skip_space(body, at + ONE)] == CLOSE_LIST:
        return skip_space(body, at + ONE) + ONE, count
    while True:
        at, ends[count + 1] = _append(body, skip_space(body, at + ONE), names, ends[count])
        if at == FAILED:
            return FAILED, count
        at, count = skip_space(body, at), count + 1
        if body[at] != COMMA:
            return at + ONE if body[at] == CLOSE_LIST else FAILED, count


@inner
def _sparse(body: bytes, at: np.uint64, row: np.ndarray, numbers: np.ndarray) -> np.uint64:
    """Past an object of `indices` and `values`, in either order."""
    count = indices = listed = FAILED
    seen = 0
    for part in range(2):
        if body[at] != (COMMA if part else OPEN):
            return FAILED
        start = skip_space(body, at + ONE)
        stop = word_end(body, start)
        at, before = value_at(body, stop), count
        if at == FAILED or body[at] != OPEN_LIST:
            return FAILED
        end, count = numbers_at(body, at, numbers, count)
        if end == FAILED:
            return FAILED
        if is_text(body, start, stop, _INDICES):
            seen, indices, listed = seen | 1, before, count - before
            for place in range(at + ONE, end - ONE):  # Whole numbers, written as such.
                seen |= 4 * (body[place] > NINE or body[place] == POINT or body[place] == MINUS)
        seen, at = seen | 2 * is_text(body, start, stop, _VALUES), skip_space(body, end)
    if seen != 3 or count != listed + listed or body[at] != CLOSE:
        return FAILED
    for j in range(len(row)):
        row[j] = 0
    for index in numbers[indices : indices + listed]:
        if index >= len(row) or row[int(index)]:
            return FAILED
        row[int(index)] = 1
    for j in range(listed):
        row[int(numbers[indices + j])] = numbers[listed - indices + j]
    return at + ONE


@inner
def _node(
    body: bytes,
    at: np.uint64,
    node: int,
    row: Any,
    facts: Any,
    texts: Any,
    model: Any,
    tables: Any,
    work: Any,
) -> tuple[np.uint64, int]:
    """Past the object at `at`, and which fields it has."""
    (ids, names, name_ends), numbers, seen, own = texts, work[0], 0, node + 1
    if body[at] != OPEN:
        return FAILED, seen
    while True:
        start = skip_space(body, at + ONE)
        stop = word_end(body, start)
        at, end, field = value_at(body, stop), FAILED, _VECTOR_SEEN
        if at == FAILED:
            return FAILED, seen
        if is_text(body, start, stop, _ID):
            field, (end, facts[ID_ENDS, own]) = _ID_SEEN, _append(body, at, ids, facts[ID_ENDS, node])
        elif is_text(body, start, stop, _FEATURES):
            if body[at] == OPEN_LIST:
                end, count = numbers_at(body, at, numbers, np.uint64(0))
                end = end if count == len(row) else FAILED
                for j in range(0 if end == FAILED else len(row)):
                    row[j] = numbers[j]
            elif body[at] == OPEN and len(tables[0]) and not seen & field:
                end = read_columns(body, at, node, tables, row, work)
        elif is_text(body, start, stop, _SPARSE):
            end = _sparse(body, at, row, numbers)
        elif is_text(body, start, stop, _NEIGHBORS):
            field, facts[LISTS, own] = _NEIGHBORS_SEEN, 1
            end, facts[NEIGHBOR_ENDS, own] = _neighbors(
                body, at, names, name_ends, facts[NEIGHBOR_ENDS, node]
            )
        elif is_text(body, start, stop, _MODEL):
            field, end = _MODEL_SEEN, word_end(body, at)
            end = end if is_text(body, at, end, model) else FAILED
        elif is_text(body, start, stop, _TOP_K) and ZERO < body[at] <= NINE:
            field, (end, facts[TOP_K, own]) = _TOP_K_SEEN, digits_at(body, at, np.uint64(0))
            end = end if end - at < 9 and facts[TOP_K, own] <= MOST_RANKED else FAILED
        if end == FAILED or seen & field:
            return FAILED, seen
        at, seen = skip_space(body, end), seen | field
        if body[at] != COMMA:
            return at + ONE if body[at] == CLOSE else FAILED, seen


@entry(
    *(
        BYTES,
        types.int64,
        BYTES,
        types.float32[:, ::1],
        types.int64[:, ::1],
        types.uint8[:, ::1],
        types.int64[:, ::1],
    ),
    *(given(types.int64, 2), given(types.float32), given(types.int64)),
    *(given(types.uint8), given(types.int64), given(types.int32), given(types.int32)),
)
def read_nodes(
    body: bytes,
    opening: int,
    model: bytes,
    x: np.ndarray,
    facts: np.ndarray,
    texts: np.ndarray,
    lists: np.ndarray,
    plan: Any,
    blank: Any,
    places: Any,
    keys: Any,
    offsets: Any,
    starts: Any,
    rows: Any,
) -> tuple[int, Any, int, int, int]:
    """Nodes into the rows of `x` and the columns of `facts`. The arguments from `plan` on are `columns.py`'s.

    If `opening` is 0, `body` is `len(x)` requests with zero bytes between them. Each must give the JSON
    string `model`, unless that is empty, and one that isn't plain is SKIPPED. Otherwise `opening` is the
    place of the bracket before a batch's nodes, all of which must be plain.

    texts: gets the ids, the neighbors' ids, and the values left for the encoder; rows as long as `body`.
    lists: gets where each neighbor's id ends, and the left values' nodes and columns; rows half as long.
    Returns the number of nodes, which is 0 on a failure, where they end, how many neighbors they list (-1
    if none has a list), and how much `texts[2]` and `lists[1]` hold.
    """
    counts, at, batch = np.zeros(2 + len(plan), np.int64), np.uint64(opening), opening > 0
    room = np.empty(len(body) // 2 + 1, np.float32), np.empty(PREFIX + LONGEST, np.uint8)
    work, tables = (*room, texts[2], lists[1], counts), (plan, blank, places, keys, offsets, starts, rows)
    found, lists[0, 0] = (texts[0], texts[1], lists[0]), 0
    read = 0
    for node in range(len(x)):
        facts[ID_ENDS, node + 1], facts[NEIGHBOR_ENDS, node + 1] = (
            facts[ID_ENDS, node],
            facts[NEIGHBOR_ENDS, node],
        )
        start, left, owners = skip_space(body, at + np.uint64(batch or node > 0)), counts[0], counts[1]
        end, seen = _node(body, start, node, x[node], facts, found, model, tables, work)
        at = start if end == FAILED else skip_space(body, end)
        facts[STATUS, node + 1] = FRESH if seen & _VECTOR_SEEN else STORED
        if batch:
            if end == FAILED or seen >= _MODEL_SEEN or (body[at] != COMMA and body[at] != CLOSE_LIST):
                break
            if body[at] == CLOSE_LIST:
                read = node + 1
                break
            continue
        if end == FAILED or body[at] or (seen & _MODEL_SEEN > 0) != (len(model) > 0):
            facts[STATUS, node + 1], counts[0], counts[1] = SKIPPED, left, owners
            facts[NEIGHBOR_ENDS, node + 1], facts[TOP_K, node + 1] = facts[NEIGHBOR_ENDS, node], 0
        while body[at]:
            at += ONE
    if not batch and at == len(body):  # A zero byte within a request could make one pass for another.
        read = len(x)
    listed = facts[NEIGHBOR_ENDS, read] if facts[LISTS].sum() else -1
    return read, np.int64(at), listed, counts[0], counts[1]
