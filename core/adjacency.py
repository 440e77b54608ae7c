"""A bundle's adjacency lists, with live changes laid over them."""

from bisect import bisect_left
from functools import lru_cache
from typing import Self

import numpy as np

from .bundle import Bundle

Neighborhood = tuple[np.ndarray, np.ndarray | None]
"""Rows as int32, and their weights as float32 (None when all are 1)."""
NOBODY, NO_WEIGHTS = np.zeros(0, np.int32), np.zeros(0, np.float32)


class Adjacency:
    """Memory grows with how far the graph differs from the bundle's, not with the number of writes."""

    def __init__(self, indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray | None) -> None:
        self._indptr, self._indices, self._weights = indptr.data, indices, weights
        self.arrays = indptr, indices, NO_WEIGHTS if weights is None else weights
        """As the bundle has them."""
        self._sorted = indices.data
        self._rows = len(indptr) - 1
        self._changes: dict[int, dict[int, float]] = {}  # A weight of 0 hides a stored edge.
        self._merged: dict[int, Neighborhood] = {}
        self.size = len(indices)

    @classmethod
    def of(cls, bundle: Bundle, name: str) -> Self:
        weights = bundle.array(f"{name}.values") if bundle.has(f"{name}.values") else None
        return cls(bundle.array(f"{name}.indptr"), bundle.array(f"{name}.indices"), weights)

    def __getitem__(self, row: int) -> Neighborhood:
        if row not in self._changes:
            return self._stored(row)
        if row not in self._merged:
            self._merged[row] = self._merge(row)
        return self._merged[row]

    @property
    def has_changes(self) -> bool:
        return bool(self._changes)

    def changes_among(self, rows: np.ndarray) -> list[tuple[int, int]]:
        """The place and row of each of `rows` whose list writes have changed."""
        changes = self._changes
        return [(at, row) for at, row in enumerate(rows.tolist()) if row in changes] if changes else []

    def changed(self, rows: np.ndarray) -> np.ndarray:
        """For each of `rows`, whether its list is no longer the one in `arrays`."""
        changed = rows >= self._rows
        for at, _ in self.changes_among(rows):
            changed[at] = True
        return changed

    def degrees(self, rows: np.ndarray) -> np.ndarray:
        """Of each of `rows`, and 0 for -1."""
        starts = self.arrays[0]
        degrees = starts.take(rows + 1, mode="clip") - starts.take(rows, mode="clip")
        for at, row in self.changes_among(rows):
            degrees[at] = len(self[row][0])
        return degrees

    def weight(self, row: int, other: int) -> float:
        """0 where there is no edge."""
        changed = self._changes.get(row, {}).get(other)
        return self._stored_weight(row, other) if changed is None else changed

    def set(self, row: int, other: int, weight: float) -> None:
        stored = self._stored_weight(row, other)
        changes = self._changes.setdefault(row, {})
        self.size += bool(weight) - bool(changes.get(other, stored))
        self._merged.pop(row, None)
        if weight != stored:
            changes[other] = weight
        else:
            changes.pop(other, None)
            if not changes:
                del self._changes[row]

    def _stored(self, row: int) -> Neighborhood:
        if row >= self._rows:
            return self._indices[:0], None
        span = slice(self._indptr[row], self._indptr[row + 1])
        return self._indices[span], None if self._weights is None else self._weights[span]

    def _stored_weight(self, row: int, other: int) -> float:
        if row >= self._rows:
            return 0.0
        end = self._indptr[row + 1]
        at = bisect_left(self._sorted, other, self._indptr[row], end)
        if at == end or self._sorted[at] != other:
            return 0.0
        return 1.0 if self._weights is None else float(self._weights[at])

    def _merge(self, row: int) -> Neighborhood:
        changes, (rows, weights) = self._changes[row], self._stored(row)
        merged = np.concatenate((rows, list(changes)))
        values = np.concatenate((np.ones(len(rows)) if weights is None else weights, list(changes.values())))
        if len(rows):
            changed = merged[len(rows) :]
            at = rows.searchsorted(changed)
            values[at[rows.take(at, mode="clip") == changed]] = 0
        keep = values > 0
        values = values[keep]
        return merged[keep].astype(np.int32), None if (values == 1).all() else values.astype(np.float32)


def shares_of(count: int, weights: np.ndarray | None) -> np.ndarray:
    """Each of `count` neighbors' part in the mean: float32, summing to 1."""
    if weights is None:
        return _equal_shares(count) if count <= 512 else _equal_shares.__wrapped__(count)
    return (weights / weights.sum(dtype=np.float64)).astype(np.float32)


@lru_cache(512)
def _equal_shares(count: int) -> np.ndarray:
    return np.full(count, 1 / count, np.float32)
