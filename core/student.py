"""The student: features in, a node's own state and its message out."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from .backends import Model
from .bundle import STUDENT, Bundle
from .device import Device
from .graph import CachedGraph
from .vectors import Vectorizer

OVERFLOW = "features: found values so large that they overflow in the model, expected ones like training's"
_CHUNK = 1024


class Student:
    def __init__(self, bundle: Bundle, graph: CachedGraph, device: Device, threads: int) -> None:
        self.vectorize = Vectorizer(bundle.manifest.features)
        self.model = Model(bundle.path / STUDENT, ("features", "own", "message"), device, threads)
        self._frozen_of = graph.frozen_of
        self._width, self._inputs = self.vectorize.width, self.model.inputs["features"]

    def __call__(
        self, ids: Iterable[str | None], vectors: Sequence[np.ndarray] | np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, list[int]]:
        """Own states, messages, and the positions of the nodes whose values overflowed."""
        if len(vectors) > _CHUNK:
            ids, starts = iter(ids), range(0, len(vectors), _CHUNK)
            parts = [self(islice(ids, _CHUNK), vectors[start : start + _CHUNK]) for start in starts]
            own, messages = (np.concatenate([part[output] for part in parts]) for output in (0, 1))
        else:
            outputs = self.model(features=self.inputs(ids, vectors))
            own, messages = outputs["own"], outputs["message"]
        return own, messages, non_finite_rows(own, messages)

    def inputs(self, ids: Iterable[str | None], vectors: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Each vector, followed by whatever was frozen for its node at training."""
        if self._inputs == self._width:
            return np.ascontiguousarray(vectors, np.float32)
        x = np.empty((len(vectors), self._inputs), np.float32)
        x[:, : self._width] = vectors
        for at, node_id in enumerate(ids):
            x[at, self._width :] = self._frozen_of(node_id)
        return x


def non_finite_rows(*arrays: np.ndarray) -> list[int]:
    for array in arrays:
        if not math.isfinite(np.vdot(array, array)):
            return np.flatnonzero(~np.isfinite(np.hstack(arrays)).all(axis=1)).tolist()
    return []
