"""The blend on validation nodes, and the choice of its gamma."""

import numpy as np
from scipy.sparse import csr_array

from ..core.propagation import blend, neighbor_mean
from .scoring import selection_score
from .task import Task

GAMMAS = np.round(np.linspace(0, 1, 11), 1)
USUAL_GAMMA = 0.4
"""What suits most graphs whose linked nodes are alike."""


def mean_and_degree(messages: np.ndarray, adjacency: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `adjacency`: the weighted mean of its neighbors' messages, and their number."""
    return neighbor_mean(adjacency, messages), np.diff(adjacency.indptr)


class ValidationHop:
    """The validation nodes and their neighbors: the only rows that a student must score to be judged."""

    def __init__(self, task: Task, with_neighbors: bool = True, usual: float = USUAL_GAMMA) -> None:
        edges = task.checking.adjacency[task.validation]
        edges = edges if with_neighbors else csr_array(edges.shape, dtype=np.float32)
        self.rows = np.union1d(task.validation, edges.indices)
        """In `task.checking`. The methods below take the probabilities of these rows."""
        self.own = np.searchsorted(self.rows, task.validation)
        self.edges = edges[:, self.rows]
        """The validation nodes' places among `rows`, and their edges from those."""
        self._labels, self._usual = task.validation_labels, usual
        self._all_seen = task.checking is task.fitting

    def blends(self, probabilities: np.ndarray, gammas: np.ndarray | list[float]) -> list[np.ndarray]:
        mean, degree = mean_and_degree(probabilities, self.edges)
        return [blend(probabilities[self.own], mean, degree, float(gamma)) for gamma in gammas]

    def score(self, probabilities: np.ndarray, gamma: float | None) -> float:
        """The selection score after blending. While gamma is open, the better of blending and not."""
        gammas = [self._usual, 1.0] if gamma is None else [gamma]
        return max(selection_score(p, self._labels) for p in self.blends(probabilities, gammas))

    def choose_gamma(self, probabilities: np.ndarray) -> float:
        """Of the gammas that validation can't tell from the best, the one nearest to a safe value.

        The safe value is the usual one if the neighbors alone do nearly as well as the node itself, else 1.
        A student has memorised the soft labels of the nodes it saw, and so looks better without neighbors
        than it will on new nodes. So if it saw every validation node, leaving the usual gamma takes two
        standard errors instead of one.
        """
        gammas = np.union1d(GAMMAS, [self._usual])
        blends = self.blends(probabilities, gammas)
        scores = np.array([selection_score(p, self._labels) for p in blends])
        shares = np.bincount(self._labels, minlength=probabilities.shape[1]) / len(self._labels)
        chance = selection_score(np.tile(shares, (len(self._labels), 1)), self._labels)
        alike = scores[0] - chance > 0.75 * max(scores[-1] - chance, 0)

        right = np.array([p.argmax(1) == self._labels for p in blends])
        errors = np.sqrt((right != right[scores.argmax()]).sum(1) + 1) / len(self._labels)
        tied = gammas[scores.max() - scores <= errors * (2 if alike and self._all_seen else 1)]
        return float(tied[np.abs(tied - (self._usual if alike else 1)).argmin()])
