"""Many short texts at once: a batch's ids coming in, and its probabilities going out."""

import zlib

import numpy as np
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros

from .compiling import BYTES, entry, given, inner

_CRC = np.array([zlib.crc32(bytes([byte]), 0xFFFFFFFF) ^ 0xFFFFFFFF for byte in range(256)], np.int64)
_DATA, _OFFSETS = given(types.uint8), given(types.int64)
_COMMA, _CLOSE_LIST, _CLOSE = b",]}"
_LONGEST = 32
PADDING = bytes(_LONGEST)


@entry(_DATA, _OFFSETS, _DATA, _OFFSETS, given(types.int32), given(types.int32))
def find_rows(
    data: np.ndarray,
    ends: np.ndarray,
    ids: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    """`IdIndex.find` for each of the `Strings` in `data` and `ends`; -1 for an unknown or empty one."""
    found = np.full(len(ends) - 1, -1, np.int64)
    for at in range(len(found)):
        key, crc = data[ends[at] : ends[at + 1]], 0xFFFFFFFF
        for byte in key:
            crc = _CRC[(crc ^ byte) & 255] ^ (crc >> 8)
        bucket = (crc ^ 0xFFFFFFFF) % (len(starts) - 1)
        for row in rows[starts[bucket] : starts[bucket + 1]]:
            other = ids[offsets[row] : offsets[row + 1]] if 0 <= row < len(rows) else ids[:0]
            same = 0 < len(key) == len(other)
            for j in range(len(key) if same else 0):
                same &= key[j] == other[j]
            if same:
                found[at] = row
    return found


@entry(_DATA, types.uint8[::1], types.int64[::1])
def split_counted(raw: np.ndarray, data: np.ndarray, offsets: np.ndarray) -> bool:
    """Texts that each follow a 4-byte length, into `Strings`' arrays. False unless they just fill `raw`."""
    at = kept = offsets[0] = 0
    for text in range(1, len(offsets)):
        if at + 4 > len(raw):
            return False
        size = np.int64(raw[at] | raw[at + 1] << 8 | raw[at + 2] << 16 | raw[at + 3] << 24)
        # No text may start in the middle of a character, so that all can be checked as UTF-8 at once.
        if size > len(raw) - at - 4 or (size and raw[at + 4] >> 6 == 2):
            return False
        for j in range(size):
            data[kept + j] = raw[at + 4 + j]
        at, kept = at + 4 + size, kept + size
        offsets[text] = kept
    return at == len(raw)


@inner
def _copy_number(table: bytes, at: np.uint64, out: np.ndarray, kept: np.uint64) -> np.uint64:
    """Returns its length. Always copying the same amount leaves the processor no branch to guess."""
    ends = np.uint64(0)
    for place in range(np.uint64(_LONGEST)):
        byte = out[kept + place] = table[at + place]
        ends |= np.uint64((byte == _COMMA) | (byte == _CLOSE_LIST)) << place
    return trailing_zeros(ends)


@entry(BYTES, _DATA, _OFFSETS, types.int64)
def label_columns(
    table: bytes, keys: np.ndarray, ends: np.ndarray, rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """A JSON list of `rows` lists of numbers, then `PADDING`, as JSON objects in `Strings`' arrays.

    `keys` and `ends` hold the text that goes before each column: `{"a":`, then `,"b":` and so on.
    """
    out, offsets = np.empty(len(table) + rows * len(keys) + _LONGEST, np.uint8), np.zeros(rows + 1, np.int64)
    one = np.uint64(1)
    at, kept = one + one, one - one
    for row in range(rows):
        for column in range(len(ends) - 1):
            for place in range(np.uint64(ends[column]), np.uint64(ends[column + 1])):
                out[kept], kept = keys[place], kept + one
            length = _copy_number(table, at, out, kept)
            kept, at = kept + length, at + length + one
        out[kept], kept, at = _CLOSE, kept + one, at + one + one
        offsets[row + 1] = kept
    return out[:kept], offsets
