"""A per-node array that can grow past the bundle's nodes."""

import numpy as np


class Rows:
    """The first rows are the bundle's, mapped copy-on-write; later ones are in ordinary memory."""

    def __init__(self, stored: np.ndarray) -> None:
        self.stored, self._count = stored, len(stored)
        self.added = np.zeros((0, *stored.shape[1:]), stored.dtype)
        self.shape = stored.shape[1:]

    def __getitem__(self, row: int) -> np.ndarray:
        return self.stored[row] if row < self._count else self.added[row - self._count]

    def __setitem__(self, row: int, value: np.ndarray | int) -> None:
        if row < self._count:
            self.stored[row] = value
            return
        row -= self._count
        if row >= len(self.added):
            self.added = np.concatenate((self.added, np.zeros((row + 64, *self.shape), self.added.dtype)))
        self.added[row] = value

    def take(self, rows: np.ndarray) -> np.ndarray:
        try:
            return self.stored.take(rows, 0)
        except IndexError:
            added = rows >= self._count
            taken = np.empty((len(rows), *self.shape), self.added.dtype)
            taken[added] = self.added[rows[added] - self._count]
            taken[~added] = self.stored[rows[~added]]
            return taken
