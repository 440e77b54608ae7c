"""Generated graphs whose labels a model can learn, and whose neighbors help it."""

from typing import Any

import numpy as np
import polars as pl
from read_tables import mixed_nodes

from onehop.core.encoding import FeatureSchema
from onehop.core.strings import Strings
from onehop.training.graph import Graph, adjacency_of


def alike_edges(labels: np.ndarray, each: int) -> np.ndarray:
    """[2, nodes * each]. Four edges in five stay within a class."""
    rng, order = np.random.default_rng(1), np.argsort(labels)
    sizes = np.bincount(labels)
    source = np.repeat(np.arange(len(labels)), each)
    classes = labels[source]
    alike = order[(np.cumsum(sizes) - sizes)[classes] + rng.integers(sizes[classes])]
    anywhere = rng.integers(len(labels), size=len(source))
    return np.stack([source, np.where(rng.random(len(source)) < 0.8, alike, anywhere)])


def dense_graph(nodes: int, width: int, classes: int, hubs: int = 0, hub_degree: int = 0) -> Graph:
    """Ids are "n0", "n1" and so on. The last `hubs` nodes have `hub_degree` neighbors each."""
    rng, ordinary = np.random.default_rng(0), nodes - hubs
    labels = rng.integers(classes, size=nodes).astype(np.int32)
    x = 0.3 * rng.normal(size=(classes, width))[labels] + rng.normal(size=(nodes, width))
    spokes = [
        [np.full(hub_degree, hub), rng.choice(ordinary, hub_degree, replace=False)]
        for hub in range(ordinary, nodes)
    ]
    source, target = np.hstack([alike_edges(labels[:ordinary], 5), *spokes])
    return Graph(
        ids=Strings.of([f"n{row}" for row in range(nodes)]),
        x=x.round(4).astype(np.float32),
        adjacency=adjacency_of(source, target, None, nodes, False),
        labels=labels,
        classes=[f"class {label}" for label in range(classes)],
        schema=FeatureSchema(width=width),
    )


def mixed_tables(count: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Nodes with an id, 20 mixed columns and a label that one column hints at, and their edges."""
    rng, nodes = np.random.default_rng(2), mixed_nodes(count)
    hint = nodes["category_10"].rank("dense").to_numpy() - 1
    labels = np.where(rng.random(count) < 0.6, hint, rng.integers(10, size=count))
    source, target = (nodes["id"].gather(ends) for ends in alike_edges(labels, 5))
    nodes = nodes.with_columns(label="class " + pl.Series(labels).cast(pl.String))
    return nodes, pl.DataFrame({"source": source, "target": target})


def ring_graphs(count: int, nodes: int) -> list[dict[str, Any]]:
    """Labelled bodies of /predict/graph: rings, of which every other one has chords."""
    rng, ring = np.random.default_rng(3), [[node, (node + 1) % nodes] for node in range(nodes)]
    return [
        {
            "nodes": rng.normal(size=(nodes, 4)).round(3).tolist(),
            "edges": ring + rng.integers(nodes, size=(at % 2 * nodes // 4, 2)).tolist(),
            "label": ["ring", "chords"][at % 2],
        }
        for at in range(count)
    ]
