"""Many short texts at once: a batch's ids coming in, and its predictions going out."""

import zlib

import numpy as np
from numba import types

from .compiling import BYTES, entry, given, inner, trailing_zeros

_CRC = np.array([zlib.crc32(bytes([byte]), 0xFFFFFFFF) ^ 0xFFFFFFFF for byte in range(256)], np.int64)
_DATA, _OFFSETS = given(types.uint8), given(types.int64)
_COMMA, _CLOSE_LIST, _QUOTE, _BACKSLASH = b',]"\\'
_PARTS = b'{"id":', b',"label":', b',"confidence":', b',"probabilities":{', b'},"neighbors_used":'
_CUTS = np.cumsum([len(part) for part in _PARTS])
_FIELDS, _NULL, _ESCAPE, _HEX = (
    np.frombuffer(text, np.uint8) for text in (b"".join(_PARTS), b"null", rb"\u00", b"0123456789abcdef")
)
_ONE = np.uint64(1)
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


@inner
def _put(out: np.ndarray, kept: np.uint64, text: np.ndarray | bytes, start: int, stop: int) -> np.uint64:
    for place in range(np.uint64(start), np.uint64(stop)):
        out[kept], kept = text[place], kept + _ONE
    return kept


@inner
def _put_id(out: np.ndarray, kept: np.uint64, text: np.ndarray) -> np.uint64:
    if not len(text):
        return _put(out, kept, _NULL, 0, 4)
    out[kept], kept = _QUOTE, kept + _ONE
    for byte in text:
        if byte < 32 or byte in (_QUOTE, _BACKSLASH):
            kept = _put(out, _put(out, kept, _ESCAPE, 0, 4), _HEX, byte // 16, byte // 16 + 1)
            byte = _HEX[byte % 16]
        out[kept], kept = byte, kept + _ONE
    out[kept] = _QUOTE
    return kept + _ONE


@entry(BYTES, given(types.float64, 2), _OFFSETS, _DATA, _OFFSETS, _DATA, _OFFSETS, BYTES, types.int64[:, ::1])
def write_predictions(
    table: bytes,
    probabilities: np.ndarray,
    used: np.ndarray,
    ids: np.ndarray,
    id_ends: np.ndarray,
    keys: np.ndarray,
    key_ends: np.ndarray,
    ending: bytes,
    found: np.ndarray,
) -> np.ndarray:
    """Each node's prediction as a JSON object that is left open, and then `ending`.

    `table` is `probabilities` as JSON, then `PADDING`. `keys` holds `"class":` for each class. An empty id is
    null. `found[0]` gets where each text ends, and `found[1]` each winning class.
    """
    rows, classes = probabilities.shape
    each = 2 * len(keys) + classes + len(ending) + 4 * _LONGEST + len(_FIELDS)
    out = np.empty(len(table) + 6 * (id_ends[-1] - id_ends[0]) + rows * each, np.uint8)
    at, kept = _ONE + _ONE, _ONE - _ONE
    for row in range(rows):
        winner = 0
        for column in range(classes):
            winner = column if probabilities[row, column] > probabilities[row, winner] else winner
        kept = _put_id(out, _put(out, kept, _FIELDS, 0, _CUTS[0]), ids[id_ends[row] : id_ends[row + 1]])
        kept = _put(out, kept, _FIELDS, _CUTS[0], _CUTS[1])
        kept = _put(out, kept, keys, key_ends[winner], key_ends[winner + 1] - 1)
        kept, top = _put(out, kept, _FIELDS, _CUTS[1], _CUTS[2]), at
        for _ in range(winner):
            top += _copy_number(table, top, out, kept) + _ONE
        kept = _put(out, kept + _copy_number(table, top, out, kept), _FIELDS, _CUTS[2], _CUTS[3])
        for column in range(classes):
            kept = _put(out, kept, keys, key_ends[column], key_ends[column + 1])
            length = _copy_number(table, at, out, kept)
            out[kept + length] = _COMMA
            kept, at = kept + length + _ONE, at + length + _ONE
        kept = _put(out, kept - _ONE, _FIELDS, _CUTS[3], len(_FIELDS))
        count, power = max(used[row], 0), 1
        while 10 * power <= count:
            power *= 10
        while power:
            out[kept], kept, power = _HEX[count // power % 10], kept + _ONE, power // 10
        kept, at = _put(out, kept, ending, 0, len(ending)), at + _ONE + _ONE
        found[0, row], found[1, row] = kept, winner
    return out[:kept]
