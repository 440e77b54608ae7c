"""Node ids to rows, through arrays that can be memory-mapped rather than a dict."""

from zlib import crc32

import numpy as np

from .strings import Strings


class IdIndex:
    """A hash table: `rows[starts[b]:starts[b + 1]]` are the ids whose CRC-32 modulo the buckets is `b`."""

    def __init__(self, ids: Strings, starts: np.ndarray, rows: np.ndarray) -> None:
        self._raw, self._starts, self._rows = ids.raw, starts.data, rows.data
        self.arrays = ids.data, ids.offsets, starts, rows
        self._buckets = len(starts) - 1

    @staticmethod
    def build(ids: Strings) -> tuple[np.ndarray, np.ndarray]:
        count = len(ids)
        buckets = np.fromiter(map(crc32, map(ids.raw, range(count))), np.int64, count) % (count + 1)
        starts = np.zeros(count + 2, np.int32)
        np.cumsum(np.bincount(buckets, minlength=count + 1), out=starts[1:])
        return starts, np.argsort(buckets, kind="stable").astype(np.int32)

    def find(self, node_id: str) -> int | None:
        key = node_id.encode()
        bucket = crc32(key) % self._buckets
        for row in self._rows[self._starts[bucket] : self._starts[bucket + 1]]:
            if self._raw(row) == key:
                return row
        return None
