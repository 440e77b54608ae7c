"""Taking the long lists of numbers out of any JSON request, before a JSON parser reads the rest.

A parser spends most of its time on such lists, making objects that are thrown away at once.
"""

import numpy as np

from .compiling import BYTES, entry
from .tokens import (
    BACKSLASH,
    CLOSE,
    CLOSE_LIST,
    COLON,
    FAILED,
    ONE,
    OPEN,
    OPEN_LIST,
    QUOTE,
    ZERO,
    is_text,
    numbers_at,
    skip_space,
)

_NULL = ord("n")


@entry(BYTES, BYTES)
def lift(body: bytes, key: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The body with lists of numbers replaced by row numbers, and those rows as float32.

    It takes the lists under `key`, which includes its quotes, in the top object or in an object in one of its
    lists. It leaves any that is not flat, in float32's range and as long as the first. If something there
    could be mistaken for a row number, it gives no rows at all.
    """
    size, rest = np.uint64(len(body)), np.empty(len(body) + 16, np.uint8)
    values = np.empty(len(body) // 2, np.float32)
    at = kept = count = FAILED
    rows = width = depth = 0
    last = len(body) - 1
    while last > 0 and body[last] <= 32:
        last -= 1
    # No number and no run of spaces can go past this brace, so only strings need watch for the end.
    fine, in_list = last > 0 and body[last] == CLOSE, False
    while fine and at < size:
        start, byte, escaped = at, body[at], False
        at += ONE
        if byte == QUOTE:
            while at < last and body[at] != QUOTE:
                escaped |= body[at] == BACKSLASH
                at += ONE + np.uint64(body[at] == BACKSLASH)
            if at >= last:
                fine = False
                break
            at += ONE
        elif byte in (OPEN, OPEN_LIST):
            depth += 1
            in_list = byte == OPEN_LIST if depth == 2 else in_list
        elif byte in (CLOSE, CLOSE_LIST):
            depth -= 1
        for place in range(start, at):
            rest[kept], kept = body[place], kept + ONE
        if byte != QUOTE or not (depth == 1 or (depth == 3 and in_list)):
            continue
        colon = skip_space(body, at)
        if body[colon] != COLON or not (escaped or is_text(body, start, at, key)):
            continue
        value = skip_space(body, colon + ONE)
        if escaped or body[value] != OPEN_LIST:  # It must not be taken for a row number.
            fine = not escaped and (body[value] == OPEN or body[value] == _NULL)
            continue
        end, filled = numbers_at(body, value, values, count)
        places = 1
        while rows >= 10**places:
            places += 1
        # The row number and the space after it must take little more room than the list did.
        if end != FAILED and (rows == 0 or filled - count == width) and kept + places + 2 <= end + 8:
            rest[kept] = COLON
            for place in range(places):
                rest[kept + np.uint64(places - place)] = ZERO + rows // 10**place % 10
            rest[kept + np.uint64(places + 1)] = 32
            at, count, width = end, filled, np.int64(filled - count)
            kept, rows = kept + np.uint64(places + 2), rows + 1
    rows = rows if fine else 0
    return rest[:kept], values[: rows * width].reshape(rows, width)
