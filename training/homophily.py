"""How often linked nodes share a class."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array


class Homophily(NamedTuple):
    observed: float
    """Of the edges between labelled nodes, the share that join two of one class."""
    by_chance: float
    """The same if those edges joined their ends at random."""


def homophily(adjacency: csr_array, labels: np.ndarray) -> Homophily | None:
    """None if no edge joins two labelled nodes."""
    targets, sources = np.repeat(labels, np.diff(adjacency.indptr)), labels[adjacency.indices]
    both = (targets >= 0) & (sources >= 0)
    if not both.any():
        return None
    targets, sources = targets[both], sources[both]
    into, out_of = (np.bincount(end, minlength=labels.max() + 1) / len(end) for end in (targets, sources))
    return Homophily(float(np.mean(targets == sources)), float(into @ out_of))
