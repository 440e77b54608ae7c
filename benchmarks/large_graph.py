"""A generated graph of any size: power-law degrees, linked nodes that are often alike, and noisy features.

    python benchmarks/large_graph.py FILE.npz [--nodes 1000000] [--edges 20000000]

The file is one that `onehop train --dataset` reads.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

EXPONENT = 2.5
"""The share of nodes with degree d falls as d ** -EXPONENT."""
ALIKE = 0.4
"""The share of edges drawn within a class. The others ignore classes."""
SIGNAL = 1.5
"""The length of a class's mean feature vector. The noise is 1 in every column."""
_CHUNK = 1 << 21


def generate(
    nodes: int, edges: int, features: int = 100, classes: int = 40, seed: int = 0
) -> tuple[np.ndarray, csr_array, np.ndarray]:
    """float32 x [nodes, features], a symmetric adjacency of exactly `edges` distinct pairs, and int32 labels.

    The adjacency has sorted rows and no loops. Row numbers say nothing of class or degree.
    """
    if not 0 <= edges <= nodes * (nodes - 1) // 8:
        raise ValueError(
            f"edges: found {edges:,}, expected at most a quarter of the pairs of {nodes:,} nodes"
        )
    rng = np.random.default_rng(seed)
    shares = 1 / np.sqrt(np.arange(classes) + 1)
    sizes = rng.multinomial(nodes, shares / shares.sum())
    members = rng.permutation(nodes).astype(np.int32)
    labels = np.empty(nodes, np.int32)
    labels[members] = np.repeat(np.arange(classes, dtype=np.int32), sizes)

    half = _upper_half(_pairs(members, sizes, edges, rng), nodes)
    both = half + half.T
    del half
    adjacency = csr_array((np.ones(both.nnz, np.float32), both.indices, both.indptr), shape=both.shape)

    means = rng.standard_normal((classes, features), np.float32) * np.float32(
        SIGNAL / max(features, 1) ** 0.5
    )
    x = rng.standard_normal((nodes, features), np.float32)
    for start in range(0, nodes, 4096):
        x[start : start + 4096] += means[labels[start : start + 4096]]
    return x, adjacency, labels


def _pairs(members: np.ndarray, sizes: np.ndarray, edges: int, rng: np.random.Generator) -> np.ndarray:
    """Sorted, distinct `low * nodes + high`. `members` lists the nodes class by class."""
    nodes, starts = len(members), np.cumsum(sizes) - sizes
    class_at = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    power = (EXPONENT - 1) / (EXPONENT - 2)

    def ends(classes: np.ndarray) -> np.ndarray:
        """The earlier a node stands in its class, the likelier it is drawn."""
        ranks = (rng.random(len(classes)) ** power * sizes[classes]).astype(np.int64)
        return members[starts[classes] + ranks].astype(np.int64)

    def draw(count: int) -> np.ndarray:
        first, other = class_at[rng.integers(nodes, size=(2, count))]
        a, b = ends(first), ends(np.where(rng.random(count) < ALIKE, first, other))
        return (np.minimum(a, b) * nodes + np.maximum(a, b))[a != b]

    keys, found = np.empty(edges, np.int64), 0
    while found < edges:
        kept = found
        while found < edges:
            drawn = draw(min(_CHUNK, edges - found))
            if kept:
                drawn = drawn[keys[np.searchsorted(keys[: kept - 1], drawn)] != drawn]
            keys[found : found + len(drawn)] = drawn
            found += len(drawn)
        keys[kept:].sort()
        keys.sort(kind="stable")  # Merges the two sorted runs.
        distinct = np.append(True, keys[1:] != keys[:-1])
        found = int(distinct.sum())
        keys[:found] = keys[distinct]
    return keys


def _upper_half(keys: np.ndarray, nodes: int) -> csr_array:
    index = np.int32 if 2 * len(keys) < 2**31 else np.int64
    indptr = np.searchsorted(keys, np.arange(nodes + 1) * nodes).astype(index)
    keys %= nodes
    return csr_array((np.ones(len(keys), bool), keys.astype(index), indptr), shape=(nodes, nodes))


def save(path: Path, x: np.ndarray, adjacency: csr_array, labels: np.ndarray) -> None:
    sources = np.repeat(np.arange(len(labels), dtype=np.int32), np.diff(adjacency.indptr))
    once = sources < adjacency.indices
    edges = np.column_stack([sources[once], adjacency.indices[once]])
    np.savez(path, node_features=x, node_labels=labels, edges=edges)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--edges", type=int, default=20_000_000)
    options = parser.parse_args()
    save(options.file, *generate(options.nodes, options.edges))


if __name__ == "__main__":
    main()
