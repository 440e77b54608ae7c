"""JSON's smallest parts, for the readers beside this file.

Each function returns the place after what it read, or `FAILED` if that is in any doubt. Places are unsigned,
which spares each read a test for a negative index. No scan passes a zero byte, and so none passes the end of
a `bytes`, where CPython keeps one.
"""

import numpy as np

from .compiling import inner, shared
from .wide import WIDE, matches, trailing_zeros, word

QUOTE, BACKSLASH, COMMA, COLON, MINUS, PLUS, POINT, ZERO, NINE = b'"\\,:-+.09'
OPEN_LIST, CLOSE_LIST, OPEN, CLOSE = b"[]{}"
FAILED, ONE = np.uint64(0), np.uint64(1)
_E = ord("e")
_TENS, _POWERS = 10.0 ** np.arange(81), 10 ** np.arange(9, dtype=np.uint64)
_LARGEST = float(np.finfo(np.float32).max)
_EIGHT, _TEN = np.uint64(8), np.uint64(10)
_TWO_ZEROS, _FOUR_ZEROS, _SPACED_ZERO, _ALL_ZERO = np.frombuffer(b"0.0,0.0,0,0,0,0,0.0, 0.000000000", "<u8")
_HIGH_BITS, _PAST_NINE = np.uint64(0x8080808080808080), np.uint64(0x4646464646464646)
_FOLDS = np.array(
    [
        [0x0F0F0F0F0F0F0F0F, 10 << 8 | 1, 8],
        [0x00FF00FF00FF00FF, 100 << 16 | 1, 16],
        [0x0000FFFF0000FFFF, 10_000 << 32 | 1, 32],
    ],
    np.uint64,
)
"""Eight digits become four pairs, two fours and one number: the mask, factor and shift of each step."""
_SIGNS = np.array([1.0, -1.0])


@inner
def skip_space(body: bytes, at: np.uint64) -> np.uint64:
    while body[at] == 32 or body[at] == 10 or body[at] == 13 or body[at] == 9:
        at += ONE
    return at


@inner
def digits_at(body: bytes, at: np.uint64, number: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Where the digits at `at` end, and `number` with them appended. It is right for up to 19 in all."""
    while at + _EIGHT <= np.uint64(len(body)):
        eight = word(body, at)
        count = trailing_zeros(((eight + _PAST_NINE) | (eight - _ALL_ZERO)) & _HIGH_BITS) // _EIGHT
        half = np.uint64(4) * (_EIGHT - count)  # The digits move to the top, and zeros lead them.
        eight = eight << half << half
        for step in range(3):
            eight = (eight & _FOLDS[step, 0]) * _FOLDS[step, 1] >> _FOLDS[step, 2]
        number, at = _POWERS[count] * number + eight, at + count
        if count < _EIGHT:
            return at, number
    while ZERO <= body[at] <= NINE:
        number, at = _TEN * number + np.uint64(body[at] - ZERO), at + ONE
    return at, number


@inner
def number_at(body: bytes, at: np.uint64) -> tuple[np.uint64, float]:
    """The end of the JSON number at `at`, and its value to within two ulps of a float64."""
    negative = np.uint64(body[at] == MINUS)
    first = start = at + negative
    if ZERO <= body[start] <= NINE and body[start + ONE] == POINT:
        at, digits = start + ONE, np.uint64(body[start] - ZERO)
    else:
        at, digits = digits_at(body, start, np.uint64(0))
    valid, exponent = (at == start + ONE) | ((at > start) & (body[start] != ZERO)), 0
    if body[at] == POINT:
        start = at + ONE
        at, digits = digits_at(body, start, digits)
        valid, exponent = valid and at > start, -np.int64(at - start)
    if valid and at - first < 19 and body[at] | 32 != _E:
        return at, np.int64(digits) / _TENS[np.uint64(-exponent)] * _SIGNS[negative]
    while at - first > 19 and (body[first] == ZERO or body[first] == POINT):
        first += ONE
    valid = valid and at - first <= 19 + (first < start and exponent < 0)
    if body[at] | 32 == _E:
        sign = body[at + ONE]
        start = at + ONE + np.uint64(sign in (MINUS, PLUS))
        at, power = digits_at(body, start, np.uint64(0))
        valid = valid and 0 < at - start < 9
        exponent += -np.int64(power) if sign == MINUS else np.int64(power)
    if not valid or abs(exponent) >= len(_TENS):
        return FAILED, 0.0
    value = digits / _TENS[-exponent] if exponent < 0 else digits * _TENS[exponent]
    return at if value <= _LARGEST else FAILED, value * _SIGNS[negative]


@inner
def _zeros(body: bytes, at: np.uint64, values: np.ndarray, count: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Past a run of zeros and their commas, which is most of many lists, and the new count of `values`."""
    at, written = skip_space(body, at), count
    while at + _EIGHT < np.uint64(len(body)):
        eight = word(body, at)
        if eight == _TWO_ZEROS:
            at, count = at + _EIGHT, count + np.uint64(2)
        elif eight == _SPACED_ZERO:
            at, count = at + np.uint64(5), count + ONE
        elif eight == _FOUR_ZEROS:
            at, count = at + _EIGHT, count + np.uint64(4)
        else:
            break
    for skipped in range(written, count):
        values[skipped] = 0
    return at, count


@shared
def numbers_at(
    body: bytes, at: np.uint64, values: np.ndarray, count: np.uint64
) -> tuple[np.uint64, np.uint64]:
    """From a list's opening bracket to past its closing one, and the new count of `values`.

    The commas are found ahead, so that the processor can start on a number before it has finished the last.
    """
    while True:
        first, count = _zeros(body, at + ONE, values, count)
        commas = matches(body, first, COMMA) if first + np.uint64(WIDE) <= np.uint64(len(body)) else FAILED
        at = first
        while True:
            end, value = number_at(body, skip_space(body, at) if body[at] <= 32 else at)
            if end == FAILED:
                return FAILED, count
            values[count], count = value, count + ONE
            comma, commas = first + trailing_zeros(commas), commas & (commas - ONE)
            if end != comma or not commas:
                break
            at = comma + ONE
        at = skip_space(body, end)
        if body[at] != COMMA:
            return at + ONE if body[at] == CLOSE_LIST else FAILED, count


@inner
def is_text(body: bytes, start: np.uint64, end: np.uint64, key: bytes | np.ndarray) -> bool:
    same = end - start == len(key)
    for j in range(len(key) if same else 0):
        same = same and body[start + np.uint64(j)] == key[j]
    return same


@inner
def word_end(body: bytes, at: np.uint64) -> np.uint64:
    """Past the string at `at`, if it is printable ASCII with no escape."""
    if body[at] != QUOTE:
        return FAILED
    at += ONE
    while 32 <= body[at] < 127 and body[at] != QUOTE and body[at] != BACKSLASH:
        at += ONE
    return at + ONE if body[at] == QUOTE else FAILED


@inner
def string_end(body: bytes, at: np.uint64) -> np.uint64:
    """Past the string at `at`, whose contents are not checked."""
    if body[at] != QUOTE:
        return FAILED
    at += ONE
    while body[at] and body[at] != QUOTE:
        at += ONE + np.uint64(body[at] == BACKSLASH and body[at + ONE] != 0)
    return at + ONE if body[at] else FAILED


@inner
def name_at(body: bytes, at: np.uint64) -> tuple[np.uint64, np.uint64, np.uint64]:
    """A `word_end` string that isn't empty, or a natural number. Also where its text starts and stops."""
    if ZERO <= body[at] <= NINE:
        end = at + ONE if body[at] == ZERO else digits_at(body, at, np.uint64(0))[0]
        return end if end - at < 19 else FAILED, at, end
    end = word_end(body, at)
    return end if end > at + ONE + ONE else FAILED, at + ONE, end - ONE


@inner
def value_at(body: bytes, key_end: np.uint64) -> np.uint64:
    """Where the value begins whose key has just been read."""
    colon = skip_space(body, key_end)
    return skip_space(body, colon + ONE) if key_end != FAILED and body[colon] == COLON else FAILED


def text(spelled: bytes) -> np.ndarray:
    """A constant for `is_text`."""
    return np.frombuffer(spelled, np.uint8)
