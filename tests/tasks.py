"""Learning tasks on generated graphs."""

import numpy as np

from onehop.training.graph import adjacency_of
from onehop.training.task import Task


def task_of(graph, train=0.3, validation=0.3, **options):
    """(task, test nodes). Every other validation and test node is hidden."""
    nodes = len(graph.labels)
    train, validation, test = np.split(np.arange(nodes), (nodes * np.cumsum([train, validation])).astype(int))
    hidden = np.zeros(nodes, bool)
    hidden[validation[::2]] = hidden[test[::2]] = True
    return Task(graph.x, graph.adjacency, graph.labels, train, validation, hidden, **options), test


def path(nodes, weights=None, directed=False):
    """The adjacency of 0 - 1 - 2 and so on."""
    weights = None if weights is None else np.array(weights, np.float32)
    return adjacency_of(np.arange(nodes - 1), np.arange(1, nodes), weights, nodes, directed)
