"""One graph to be classified as a whole."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class WholeGraph:
    x: np.ndarray
    """float32 [nodes, width]. The width is 0 for a graph without features."""
    edges: np.ndarray
    """int64 [2, E]: each edge in both directions, sorted, with no loops or repeats."""

    @classmethod
    def of(cls, x: np.ndarray, pairs: np.ndarray) -> Self:
        """`pairs` [m, 2] are rows of `x`, in any order and either direction."""
        nodes, pairs = len(x), np.asarray(pairs, np.int64).reshape(-1, 2)
        keys = pairs.dot(((nodes, 1), (1, nodes))).ravel()
        keys.sort()
        keep = keys % (nodes + 1) != 0  # A loop's key is a multiple of nodes + 1, and no other is.
        keep[1:] &= keys[1:] != keys[:-1]
        return cls(np.asarray(x, np.float32), np.array(np.divmod(keys[keep], nodes)))
