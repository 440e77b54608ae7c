"""The student: features in, a node's own state and its message out."""

import math
from collections.abc import Sequence

import numpy as np

from .bundle import STUDENT, Bundle
from .graph import CachedGraph
from .runtime import Network
from .sparse_row import SparseRowStudent
from .vectors import Vectorizer

OVERFLOW = "features: found values so large that they overflow in the model, expected ones like training's"
_CHUNK = 1024


class Student:
    def __init__(self, bundle: Bundle, graph: CachedGraph, device: str, threads: int) -> None:
        self.vectorize = Vectorizer(bundle.manifest.features)
        self._network = Network(bundle.path / STUDENT, device, threads)
        self._network.warm_up()
        self._frozen_of = graph.frozen_of
        self._width, self._inputs = self.vectorize.width, self._network.inputs["features"]
        plain = device == "cpu" and self._inputs == self._width
        self._sparse = SparseRowStudent.read(bundle.path / STUDENT, self._width) if plain else None

    def __call__(
        self, ids: Sequence[str | None], vectors: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray, list[int]]:
        """Own states, messages, and the positions of the nodes whose values overflowed."""
        if len(ids) == 1 and self._sparse and (own := self._sparse(vectors[0])) is not None:
            return own, own, []
        if len(ids) > _CHUNK:
            starts = range(0, len(ids), _CHUNK)
            parts = [self(ids[start : start + _CHUNK], vectors[start : start + _CHUNK]) for start in starts]
            own, messages = (np.concatenate([part[output] for part in parts]) for output in (0, 1))
        else:
            if self._inputs == self._width:
                x = np.array(vectors, np.float32)
            else:
                x = np.empty((len(ids), self._inputs), np.float32)
                x[:, : self._width] = vectors
                for at, node_id in enumerate(ids):
                    x[at, self._width :] = self._frozen_of(node_id)
            outputs = self._network(features=x)
            own, messages = outputs["own"], outputs["message"]
        return own, messages, non_finite_rows(own, messages)


def non_finite_rows(*arrays: np.ndarray) -> list[int]:
    for array in arrays:
        if not math.isfinite(np.vdot(array, array)):
            return np.flatnonzero(~np.isfinite(np.hstack(arrays)).all(axis=1)).tolist()
    return []
