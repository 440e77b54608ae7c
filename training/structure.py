"""Inputs for a graph that has no features: each node's place in the graph, frozen at training."""

import numpy as np
from scipy.sparse import csr_array
from scipy.stats import rankdata

_TRIANGLE_WORK = 2e8


def structural_inputs(adjacency: csr_array) -> np.ndarray:
    """float32 [nodes, 8]: degrees, neighbours' degrees, centralities and clustering.

    Each is given as its rank among the nodes, centred and of unit variance. Ranks change little when nodes
    are added to the graph, and they make zeros, which a node that the bundle doesn't know gets, the median.
    """
    nodes = adjacency.shape[0]  # pyright: ignore[reportOptionalSubscript]
    links = csr_array((adjacency + adjacency.T) > 0, dtype=np.float64)
    degree = links.sum(axis=1)
    inverse = 1 / np.maximum(degree, 1)
    pagerank = eigenvector = np.ones(nodes)
    for _ in range(20):
        pagerank = 0.15 + 0.85 * (links @ (pagerank * inverse))
        eigenvector = links @ eigenvector + eigenvector
        eigenvector /= eigenvector.max()
    columns = [
        adjacency.sum(axis=1),
        adjacency.sum(axis=0),
        links @ degree,
        links @ np.log1p(degree) * inverse,
        links @ inverse * inverse,
        pagerank,
        eigenvector,
        _triangles(links, degree) / np.maximum(degree * (degree - 1), 1),
    ]
    ranks = rankdata(np.column_stack(columns).astype(np.float32), axis=0)
    return (((ranks - 0.5) / nodes - 0.5) * np.sqrt(12)).astype(np.float32)


def _triangles(links: csr_array, degree: np.ndarray) -> np.ndarray:
    """Twice the triangles at each node, less those closed through the largest hubs if they cost too much."""
    order = np.argsort(degree, kind="stable")
    affordable = np.sort(order[np.cumsum(degree[order] ** 2) <= _TRIANGLE_WORK])
    first, second = links[:, affordable], links[affordable]
    blocks = np.array_split(np.arange(len(degree)), 32)
    return np.concatenate([((first[rows] @ second) * links[rows]).sum(axis=1) for rows in blocks])
