"""Generated graphs that train in a moment: classes show faintly in features, and clearly in edges."""

import numpy as np

from onehop.core.encoding import FeatureSchema
from onehop.core.strings import Strings
from onehop.training.graph import Graph, adjacency_of

QUICK = {"epochs": 60, "width": 16}


def communities(sizes=(100, 100, 100), homophily=0.9, signal=1.5, **changes):
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes)).astype(np.int32)
    nodes = len(labels)
    x = (rng.normal(size=(nodes, 6)) + signal * np.eye(6)[labels]).astype(np.float32)
    source, target = rng.integers(nodes, size=(2, 3 * nodes))
    for label in range(len(sizes)):
        inside = (labels[source] == label) & (rng.random(len(source)) < homophily)
        target[inside] = rng.choice(np.flatnonzero(labels == label), inside.sum())
    fields = {
        "ids": Strings.of(f"n{row}" for row in range(nodes)),
        "x": x,
        "adjacency": adjacency_of(source, target, None, nodes, changes.get("directed", False)),
        "labels": labels,
        "classes": list("abcdef"[: len(sizes)]),
    } | changes
    return Graph(schema=FeatureSchema(width=fields["x"].shape[1]), **fields)
