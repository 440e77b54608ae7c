"""Generated sets of small graphs, whose labels follow from their structure."""

import numpy as np

from onehop.core.graphs.whole import WholeGraph
from onehop.training.graphs.collection import Collection


def random_graph(rng, nodes, edges, width=2):
    x = np.column_stack([rng.integers(3, size=nodes), rng.normal(size=nodes)])[:, :width]
    return WholeGraph.of(x, rng.integers(nodes, size=(edges, 2)))


def rings_and_stars(count=84, width=2, values=False):
    """Features and sizes say nothing of the class. The value is 100 + 10 for each edge at node 0."""
    rng, graphs = np.random.default_rng(0), []
    for index in range(count):
        nodes = np.arange(rng.integers(6, 14))
        pairs = np.stack([nodes, 0 * nodes if index % 2 else np.roll(nodes, 1)], 1)
        graphs.append(WholeGraph.of(random_graph(rng, len(nodes), 0, width).x, pairs))
    if values:
        return Collection(graphs, np.array([100.0 + 10 * (g.edges[0] == 0).sum() for g in graphs]), [])
    return Collection(graphs, np.arange(count) % 2.0, ["ring", "star"])


def shuffled(graph, rng):
    order = rng.permutation(len(graph.x))
    return WholeGraph.of(graph.x[order], np.argsort(order)[graph.edges.T])
