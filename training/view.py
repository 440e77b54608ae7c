"""Features and edges as a network sees them, with what is derived from them made once."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array

from .sparse import Features, Sparse, features_of, shape_of

T = TypeVar("T")


class View:
    """Row v of `adjacency` lists the nodes whose messages reach v, with their weights, and never v."""

    def __init__(self, x: np.ndarray | csr_array, adjacency: csr_array, device: torch.device) -> None:
        self.x, self.adjacency, self.device = x, adjacency, device
        self.size, self.width = shape_of(x)
        self._derived: dict[Hashable, Any] = {}
        self._remembered: WeakKeyDictionary[object, Any] = WeakKeyDictionary()

    @cached_property
    def features(self) -> Features:
        return features_of(self.x, self.device)

    @cached_property
    def symmetric(self) -> Sparse:
        """GCN's operator, D^-1/2 (A + I) D^-1/2."""
        return Sparse(normalize_symmetric(self.looped(1)), self.device)

    @cached_property
    def mean(self) -> Sparse:
        """The weighted mean over each node's neighbors, D^-1 A."""
        return Sparse(normalize_rows(self.adjacency), self.device)

    def looped(self, loops: float) -> csr_array:
        """A + loops I. A loop weighs as much as its node's average edge, so weights may have any unit."""
        counts = np.diff(self.adjacency.indptr)
        totals = self.adjacency.sum(axis=1)
        scale = np.where(totals > 0, totals / np.maximum(counts, 1), totals.sum() / max(counts.sum(), 1) or 1)
        return csr_array(self.adjacency + loops * diags_array(scale), dtype=np.float32)

    def random_neighbors(self, nodes: np.ndarray) -> np.ndarray:
        """One neighbor of each node, drawn in proportion to the weights; the node itself if it has none."""
        edges = self.adjacency
        if not edges.nnz:
            return nodes
        ends = self.derived("ends", lambda: np.append(0, np.cumsum(edges.data, dtype=np.float64)))
        start, stop = edges.indptr[nodes], edges.indptr[nodes + 1]
        draws = ends[start] + torch.rand(len(nodes)).numpy() * (ends[stop] - ends[start])
        places = np.minimum(np.searchsorted(ends, draws, side="right"), stop) - 1
        return np.where(stop > start, edges.indices[places], nodes)

    def derived(self, key: Hashable, make: Callable[[], T]) -> T:
        """`make()`, computed on the first call with this key."""
        if key not in self._derived:
            self._derived[key] = make()
        return self._derived[key]

    def remembered(self, owner: object, make: Callable[[], T]) -> T:
        """Like `derived`, but forgotten when `owner` is."""
        if owner not in self._remembered:
            self._remembered[owner] = make()
        return self._remembered[owner]

    def forget(self) -> None:
        """Free what was derived from the edges, which on a large graph is several times the graph."""
        self._remembered.clear()
        for name in ("symmetric", "mean"):
            vars(self).pop(name, None)


def normalize_rows(matrix: csr_array) -> csr_array:
    """D^-1 M: each row that isn't empty sums to 1."""
    return csr_array(_inverse(matrix.sum(axis=1)) @ matrix, dtype=np.float32)


def normalize_symmetric(matrix: csr_array) -> csr_array:
    """D^-1/2 M D^-1/2, where D holds the rows' sums."""
    scale = _inverse(np.sqrt(matrix.sum(axis=1)))
    return csr_array(scale @ matrix @ scale, dtype=np.float32)


def _inverse(values: np.ndarray) -> Any:
    return diags_array(1 / np.where(values > 0, values, 1))
