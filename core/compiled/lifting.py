"""Reading the well-formed parts of JSON requests into arrays. Whatever is in doubt is left to a JSON parser.

A parser spends most of its time on lists of numbers, making objects that are thrown away at once.
"""

from typing import Any

import numpy as np
from numba import types

from .compiling import BYTES, entry, inner, trailing_zeros, word
from .kernels import FRESH, SKIPPED, STORED

_TENS, _POWERS = 10.0 ** np.arange(81), 10 ** np.arange(9, dtype=np.uint64)
_LARGEST = float(np.finfo(np.float32).max)
_QUOTE, _BACKSLASH, _COMMA, _COLON, _MINUS, _PLUS, _POINT, _ZERO, _NINE = b'"\\,:-+.09'
_OPEN_LIST, _CLOSE_LIST, _OPEN, _CLOSE, _E, _NULL = b"[]{}en"
_ID, _FEATURES, _MODEL, _SPARSE, _INDICES, _VALUES = (
    np.frombuffer(key, np.uint8)
    for key in (b'"id"', b'"features"', b'"model"', b'"sparse_features"', b'"indices"', b'"values"')
)
_ID_SEEN, _MODEL_SEEN, _VECTOR_SEEN, _INDICES_SEEN, _VALUES_SEEN = 1, 2, 4, 8, 16
_ONE = np.uint64(1)
"""Places are unsigned, which spares each read a test for a negative index."""
_EIGHT, _TEN, _FAILED = np.uint64(8), np.uint64(10), np.uint64(0)
_TWO_ZEROS, _FOUR_ZEROS, _SPACED_ZERO, _ALL_ZERO = np.frombuffer(b"0.0,0.0,0,0,0,0,0.0, 0.000000000", "<u8")
_HIGH_BITS, _PAST_NINE = np.uint64(0x8080808080808080), np.uint64(0x4646464646464646)
_FOLDS = np.array(
    [[8, 10, 0x00FF00FF00FF00FF], [16, 100, 0x0000FFFF0000FFFF], [32, 10_000, 0xFFFFFFFF]], np.uint64
)
"""Eight digits become four pairs, two fours and one number: the shift, factor and mask of each step."""


@inner
def _skip_space(body: bytes, at: np.uint64) -> np.uint64:
    while body[at] == 32 or body[at] == 10 or body[at] == 13 or body[at] == 9:
        at += _ONE
    return at


@inner
def _digits(body: bytes, at: np.uint64, number: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Where the digits at `at` end, and `number` with them appended. It is right for up to 19 in all."""
    while at + _EIGHT <= np.uint64(len(body)):
        eight = word(body, at)
        count = trailing_zeros(((eight + _PAST_NINE) | (eight := eight - _ALL_ZERO)) & _HIGH_BITS) // _EIGHT
        half = np.uint64(4) * (_EIGHT - count)  # The digits move to the top, and zeros lead them.
        eight = eight << half << half
        for step in range(3):
            eight = (eight * _FOLDS[step, 1] + (eight >> _FOLDS[step, 0])) & _FOLDS[step, 2]
        number, at = _POWERS[count] * number + eight, at + count
        if count < _EIGHT:
            return at, number
    while _ZERO <= body[at] <= _NINE:
        number, at = _TEN * number + np.uint64(body[at] - _ZERO), at + _ONE
    return at, number


@inner
def _number(body: bytes, at: np.uint64) -> tuple[np.uint64, float]:
    """The end of the JSON number at `at`, and its value to within two ulps of a float64."""
    negative = body[at] == _MINUS
    first = start = at + np.uint64(negative)
    if _ZERO <= body[start] <= _NINE and body[start + _ONE] == _POINT:
        at, digits = start + _ONE, np.uint64(body[start] - _ZERO)
    else:
        at, digits = _digits(body, start, np.uint64(0))
    valid, exponent = (at == start + _ONE) | ((at > start) & (body[start] != _ZERO)), 0
    if body[at] == _POINT:
        start = at + _ONE
        at, digits = _digits(body, start, digits)
        valid, exponent = valid and at > start, -np.int64(at - start)
    while at - first > 19 and (body[first] == _ZERO or body[first] == _POINT):
        first += _ONE
    valid = valid and at - first <= 19 + (first < start and exponent < 0)
    if body[at] | 32 == _E:
        sign = body[at + _ONE]
        start = at + _ONE + np.uint64(sign in (_MINUS, _PLUS))
        at, power = _digits(body, start, np.uint64(0))
        valid = valid and 0 < at - start < 9
        exponent += -np.int64(power) if sign == _MINUS else np.int64(power)
    if not valid or abs(exponent) >= len(_TENS):
        return _FAILED, 0.0
    value = digits / _TENS[-exponent] if exponent < 0 else digits * _TENS[exponent]
    return at if value <= _LARGEST else _FAILED, value * (1 - 2 * negative)


@inner
def _numbers(body: bytes, at: np.uint64, values: np.ndarray, count: np.uint64) -> tuple[np.uint64, np.uint64]:
    """From a list's opening bracket to past its closing one, and the new count of `values`."""
    while True:
        at, written = _skip_space(body, at + _ONE), count
        while at + _EIGHT < np.uint64(len(body)):  # Most features are zeros.
            eight = word(body, at)
            if eight == _TWO_ZEROS:
                at, count = at + _EIGHT, count + np.uint64(2)
            elif eight == _SPACED_ZERO:
                at, count = at + np.uint64(5), count + _ONE
            elif eight == _FOUR_ZEROS:
                at, count = at + _EIGHT, count + np.uint64(4)
            else:
                break
        at = _skip_space(body, at)
        for skipped in range(written, count):
            values[skipped] = 0
        at, value = _number(body, at)
        if at == _FAILED:
            return _FAILED, count
        values[count], count, at = value, count + _ONE, _skip_space(body, at)
        if body[at] != _COMMA:
            return at + _ONE if body[at] == _CLOSE_LIST else _FAILED, count


@inner
def _is_key(body: bytes, start: np.uint64, end: np.uint64, key: bytes | np.ndarray) -> bool:
    same = end - start == len(key)
    for j in range(len(key) if same else 0):
        same = same and body[start + np.uint64(j)] == key[j]
    return same


@entry(BYTES, BYTES)
def lift(body: bytes, key: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The body with lists of numbers replaced by row numbers, and those rows as float32.

    It takes the lists under `key`, which includes its quotes, in the top object or in an object in one of its
    lists. It leaves any that is not flat, in float32's range and as long as the first. If something there
    could be mistaken for a row number, it gives no rows at all.
    """
    size, rest = np.uint64(len(body)), np.empty(len(body) + 16, np.uint8)
    values = np.empty(len(body) // 2, np.float32)
    at = kept = count = _FAILED
    rows = width = depth = 0
    last = len(body) - 1
    while last > 0 and body[last] <= 32:
        last -= 1
    # No number and no run of spaces can go past this brace, so only strings need watch for the end.
    fine, in_list = last > 0 and body[last] == _CLOSE, False
    while fine and at < size:
        start, byte, escaped = at, body[at], False
        at += _ONE
        if byte == _QUOTE:
            while at < last and body[at] != _QUOTE:
                escaped |= body[at] == _BACKSLASH
                at += _ONE + np.uint64(body[at] == _BACKSLASH)
            if at >= last:
                fine = False
                break
            at += _ONE
        elif byte in (_OPEN, _OPEN_LIST):
            depth += 1
            in_list = byte == _OPEN_LIST if depth == 2 else in_list
        elif byte in (_CLOSE, _CLOSE_LIST):
            depth -= 1
        for place in range(start, at):
            rest[kept], kept = body[place], kept + _ONE
        if byte != _QUOTE or not (depth == 1 or (depth == 3 and in_list)):
            continue
        colon = _skip_space(body, at)
        if body[colon] != _COLON or not (escaped or _is_key(body, start, at, key)):
            continue
        value = _skip_space(body, colon + _ONE)
        if escaped or body[value] != _OPEN_LIST:  # It must not be taken for a row number.
            fine = not escaped and (body[value] == _OPEN or body[value] == _NULL)
            continue
        end, filled = _numbers(body, value, values, count)
        places = 1
        while rows >= 10**places:
            places += 1
        # The row number and the space after it must take little more room than the list did.
        if end != _FAILED and (rows == 0 or filled - count == width) and kept + places + 2 <= end + 8:
            rest[kept] = _COLON
            for place in range(places):
                rest[kept + np.uint64(places - place)] = _ZERO + rows // 10**place % 10
            rest[kept + np.uint64(places + 1)] = 32
            at, count, width = end, filled, np.int64(filled - count)
            kept, rows = kept + np.uint64(places + 2), rows + 1
    rows = rows if fine else 0
    return rest[:kept], values[: rows * width].reshape(rows, width)


@inner
def _word_end(body: bytes, at: np.uint64) -> np.uint64:
    """Past the string at `at`, if it is printable ASCII with no escape."""
    if body[at] != _QUOTE:
        return _FAILED
    at += _ONE
    while 32 <= body[at] < 127 and body[at] != _QUOTE and body[at] != _BACKSLASH:
        at += _ONE
    return at + _ONE if body[at] == _QUOTE else _FAILED


@inner
def _scatter(row: np.ndarray, indices: np.ndarray, values: np.ndarray) -> bool:
    """False if an index is repeated or too high."""
    for j in range(len(row)):
        row[j] = 0
    for index in indices:
        if index >= len(row) or row[int(index)]:
            return False
        row[int(index)] = 1
    for j in range(len(indices)):
        row[int(indices[j])] = values[j]
    return True


@inner
def _read_node(
    body: bytes, at: np.uint64, model: bytes, row: np.ndarray, room: np.ndarray
) -> tuple[int, Any, Any, Any]:
    """One request: its status, where its id starts and ends, and how far it was read."""
    status, seen, id_start, id_end = STORED, 0, _FAILED, _FAILED
    count = indices = values = listed = _FAILED
    at = _skip_space(body, at)
    fine, depth = body[at] == _OPEN, 1
    while fine and depth:
        start = _skip_space(body, at + _ONE)
        end = _word_end(body, start)
        colon = _skip_space(body, end)
        if end == _FAILED or body[colon] != _COLON:
            return SKIPPED, 0, 0, np.int64(start)
        at = _skip_space(body, colon + _ONE)
        if depth == 2:
            field = _INDICES_SEEN * _is_key(body, start, end, _INDICES) + _VALUES_SEEN * _is_key(
                body, start, end, _VALUES
            )
        else:
            field = _ID_SEEN * _is_key(body, start, end, _ID) + _MODEL_SEEN * _is_key(
                body, start, end, _MODEL
            )
            field += _VECTOR_SEEN * _is_key(body, start, end, _FEATURES)
            if _is_key(body, start, end, _SPARSE) and body[at] == _OPEN and not seen & _VECTOR_SEEN:
                seen, depth = seen | _VECTOR_SEEN, 2
                continue
        if not field or seen & field or (field > _MODEL_SEEN and body[at] != _OPEN_LIST):
            return SKIPPED, 0, 0, np.int64(at)
        seen, before = seen | field, count
        if field > _MODEL_SEEN:
            end, count = _numbers(body, at, room, count)
        elif field == _ID_SEEN and _ZERO < body[at] <= _NINE:
            end = id_end = _digits(body, at, np.uint64(0))[0]
            id_start, fine = at, end - at < 19
        else:
            end = _word_end(body, at)
        if end == _FAILED:
            return SKIPPED, 0, 0, np.int64(at)
        if field == _ID_SEEN and body[at] == _QUOTE:
            id_start, id_end, fine = at + _ONE, end - _ONE, end - at > 2
        elif field == _MODEL_SEEN:
            fine = _is_key(body, at, end, model)
        elif field == _VECTOR_SEEN:
            status, fine = FRESH, count == len(row)
            for j in range(len(row) if fine else 0):
                row[j] = room[j]
        elif field == _INDICES_SEEN:
            indices, listed = before, count - before
            for place in range(at + _ONE, end - _ONE):  # Whole numbers, written as such.
                fine &= body[place] <= _NINE and body[place] != _POINT and body[place] != _MINUS
        elif field == _VALUES_SEEN:
            values = before
        at = _skip_space(body, end)
        while depth and body[at] == _CLOSE:
            if depth == 2:
                status, fine = FRESH, fine and listed > 0 and count == listed + listed
                fine = fine and _scatter(
                    row, room[indices : indices + listed], room[values : values + listed]
                )
            depth, at = depth - 1, _skip_space(body, at + _ONE)
        fine &= body[at] == (_COMMA if depth else 0)
    fine &= (seen & _MODEL_SEEN > 0) == (len(model) > 0)
    return status if fine else SKIPPED, np.int64(id_start), np.int64(id_end), np.int64(at)


@entry(BYTES, BYTES, types.float32[:, ::1], types.int64[::1], types.uint8[::1], types.int64[::1])
def read_nodes(
    bodies: bytes, model: bytes, x: Any, status: Any, ids: np.ndarray, offsets: np.ndarray
) -> bool:
    """Requests for one node that hold only an id, a vector, dense or sparse, and the model's name.

    Each of `bodies` ends with a zero byte. `model` is the JSON string that they must give, or empty for none.
    A request gets a row of `x`, a `status` for `answer_nodes`, and its id in the arrays of a `Strings`.
    False if a zero byte came anywhere else, since one request could then pass for another.
    """
    room = np.empty(len(bodies) // 2 + 1, np.float32)
    at = kept = offsets[0] = 0
    for node in range(len(status)):
        status[node], start, end, at = _read_node(bodies, np.uint64(at), model, x[node], room)
        for place in range(start, end):
            ids[kept], kept = bodies[place], kept + 1
        offsets[node + 1] = kept
        while bodies[at]:
            at += 1
        at += 1
    return at == len(bodies)
