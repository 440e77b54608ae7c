"""Answers for nodes of the training graph, from the code and the files that will serve them."""

from pathlib import Path

import numpy as np

from ..core.bundle import Bundle
from ..core.calibration import Calibration
from ..core.contract import Node
from ..core.predictor import Predictor
from .graph import Graph


class Served:
    """Each method takes row numbers and gives probabilities [rows, classes]."""

    def __init__(self, folder: Path, graph: Graph, calibration: Calibration | None = None) -> None:
        bundle = Bundle(folder)
        bundle.manifest = bundle.manifest.model_copy(update={"calibration": calibration})
        bundle.unverified = []  # Written a moment ago, and deleted in another.
        self._predictor, self._ids = Predictor(bundle, "cpu"), graph.ids
        self.calibration = calibration
        self.degrees = np.diff(graph.adjacency.indptr)

    def linked(self, rows: np.ndarray) -> np.ndarray:
        return self._predictor.score([Node(id=self._ids[row]) for row in rows]).probabilities

    def alone(self, rows: np.ndarray) -> np.ndarray:
        """With the nodes' edges taken away."""
        return self._predictor.score([Node(id=self._ids[row], neighbors=[]) for row in rows]).probabilities
