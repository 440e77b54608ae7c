"""A graph to a model's inputs. Training and serving both come through here."""

from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import BaseModel

from .whole import WholeGraph

Input = Literal["x", "source", "target", "degree", "structure", "summary", "statistics"]


class Number(BaseModel, frozen=True):
    column: int
    center: float
    scale: float


class Category(BaseModel, frozen=True):
    column: int
    values: list[float]
    """Ascending. Each has an input of its own, and any other value sets none."""


class GraphSchema(BaseModel, frozen=True):
    smiles: bool = False
    """The nodes are atoms as `from_smiles` describes them."""
    numbers: list[Number] = []
    categories: list[Category] = []
    degrees: int = 0
    """For graphs without features: the width of a one-hot degree, whose last place takes all higher ones."""
    degree: Number | None = None
    """In its place, where degrees run very high: the standardised degree."""
    reads: list[Input] = ["x", "source", "target"]
    max_nodes: int | None = None
    """The most that a request may hold, for a model whose cost can grow with their square."""

    @cached_property
    def encoding(self) -> "_Encoding":
        return _Encoding(self)


class _Encoding:
    """A schema as arrays."""

    def __init__(self, schema: GraphSchema) -> None:
        numbers = [(each.column, each.center, each.scale) for each in schema.numbers]
        counts = [len(each.values) for each in schema.categories]
        self.arrays = (
            np.array(numbers, np.float64).reshape(-1, 3),
            np.array([each.column for each in schema.categories], np.int64),
            np.cumsum([0, *counts], dtype=np.int64),
            np.array([value for each in schema.categories for value in each.values], np.float32),
        )
        self.width = len(numbers) + sum(counts) + schema.degrees + (schema.degree is not None)


def model_inputs(graph: WholeGraph, schema: GraphSchema) -> dict[str, np.ndarray]:
    """Those of these that the model reads, for n nodes and E directed edges:

    x [n, width]: encoded features. degree [n, 1]. structure [n, 7]: see `kernels.structure`.
    source [E], target [E]: int64, and sorted by target.
    summary [1, any]: x and structure pooled, with counts that describe the whole graph.
    statistics [1, 3]: log(1 + .) of the nodes, the edges and the diameter.
    """
    return inputs_and_unseen(graph, schema)[0]


def inputs_and_unseen(graph: WholeGraph, schema: GraphSchema) -> tuple[dict[str, np.ndarray], int]:
    """`model_inputs`, and how many of the graph's codes training never saw."""
    from . import kernels  # Numba takes time and memory that a server of node models need not spend.

    reads, nodes = schema.reads, len(graph.x)
    edges = np.ascontiguousarray(graph.edges)
    target, source = edges[0], edges[1]
    starts = kernels.row_starts(target, nodes)
    x = np.zeros((nodes, schema.encoding.width), np.float32)
    unseen = kernels.encode(np.ascontiguousarray(graph.x), *schema.encoding.arrays, starts, schema.degrees, x)
    found = {"x": x, "source": source, "target": target}
    if "degree" in reads or schema.degree:
        found["degree"] = (starts[1:] - starts[:-1]).astype(np.float32)[:, None]
    if schema.degree:
        x[:, -1:] = (found["degree"] - schema.degree.center) / schema.degree.scale
    if "structure" in reads or "summary" in reads:
        found["structure"] = kernels.structure(starts, source)
    if "summary" in reads:
        found["summary"] = kernels.summary(x, found["structure"], starts, source)
    if "statistics" in reads:
        counts = [[nodes, len(source) // 2, kernels.diameter(starts, source)]]
        found["statistics"] = np.log1p(np.array(counts, np.float32))
    return {name: found[name] for name in reads}, unseen
