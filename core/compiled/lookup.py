"""Many ids at once: from the wire to `Strings`, and from those to rows."""

import zlib
from typing import Any

import numpy as np
from numba import types

from .compiling import entry, given, inner

_CRC = np.array([zlib.crc32(bytes([byte]), 0xFFFFFFFF) ^ 0xFFFFFFFF for byte in range(256)], np.int64)
_DATA, _OFFSETS = given(types.uint8), given(types.int64)
_PROBES = 64
"""Only rows chosen to collide take more, and the time for those would grow with their number squared."""


@inner
def find(key: np.ndarray, ids: Any, offsets: Any, starts: Any, rows: Any) -> int:
    """`IdIndex.find` on its arrays; -1 for an unknown or empty key."""
    crc = 0xFFFFFFFF
    for byte in key:
        crc = _CRC[(crc ^ byte) & 255] ^ (crc >> 8)
    bucket = np.uint32(crc ^ 0xFFFFFFFF) % np.uint32(len(starts) - 1)
    for row in rows[starts[bucket] : starts[bucket + 1]]:
        other = ids[offsets[row] : offsets[row + 1]] if 0 <= row < len(rows) else ids[:0]
        same = 0 < len(key) == len(other)
        for j in range(len(key) if same else 0):
            same = same and key[j] == other[j]
        if same:
            return row
    return -1


@entry(_DATA, _OFFSETS, _DATA, _OFFSETS, given(types.int32), given(types.int32))
def find_rows(
    data: np.ndarray, ends: np.ndarray, ids: Any, offsets: Any, starts: Any, rows: Any
) -> np.ndarray:
    """`find` for each of the `Strings` in `data` and `ends`."""
    found = np.empty(len(ends) - 1, np.int64)
    for at in range(len(found)):
        found[at] = find(data[ends[at] : ends[at + 1]], ids, offsets, starts, rows)
    return found


@entry(_OFFSETS, _OFFSETS, _OFFSETS, _OFFSETS, types.int64[:, ::1])
def distinct_neighbors(
    found: np.ndarray, ends: Any, listing: Any, rows: np.ndarray, spans: Any
) -> np.ndarray:
    """The rows in each node's part of `found`, without repeats and its own, one list after another.

    A node that is `listing` neighbors gets its list's start and stop in `spans`. The stop is -1 if one of
    them is unknown, or if too many collide.
    """
    kept, count, met = np.empty(len(found), np.int32), 0, np.empty(4 * len(found) + 1, np.int32)
    for node in range(len(rows)):
        if not listing[node]:
            continue
        start, size, known = count, 4 * (ends[node + 1] - ends[node]), True
        for slot in range(size):
            met[slot] = -1
        for row in found[ends[node] : ends[node + 1]]:
            slot, known = np.int64(np.uint32(row * 0x9E3779B1)) * size >> 32, known and row >= 0
            probes = 0
            while met[slot] >= 0 and met[slot] != row:
                slot, probes = (slot + 1) % size, probes + 1
            if probes > _PROBES:
                known = False
                break
            if met[slot] != row and row != rows[node]:
                met[slot], kept[count], count = row, row, count + 1
        spans[node, 0], spans[node, 1] = start, count if known else -1
    return kept[:count]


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
