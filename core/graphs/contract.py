"""What a request about whole graphs may hold."""

from collections.abc import Mapping
from typing import Annotated, Any, NotRequired

import numpy as np
from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from ..contract import FLOAT32_MAX, STRICT, Limits, Name, SharedOptions, check_count, validate
from ..errors import InputError
from .molecules import from_smiles
from .whole import WholeGraph

_Value = Annotated[float, Field(allow_inf_nan=False, ge=-FLOAT32_MAX, le=FLOAT32_MAX)]
_Edge = Annotated[list[Annotated[int, Field(ge=0, lt=1 << 31)]], Field(min_length=2, max_length=2)]


class Graph(TypedDict, total=False):
    __pydantic_config__ = STRICT  # pyright: ignore[reportGeneralTypeIssues]
    id: Annotated[Name | None, Field(description="Repeated in the answer.")]
    nodes: Annotated[
        list[Annotated[list[_Value], Field(fail_fast=True)]] | None,
        Field(description="Each node's features."),
    ]
    num_nodes: Annotated[int, Field(ge=1, description="For a model whose nodes have no features.")] | None
    edges: Annotated[list[_Edge], Field(fail_fast=True, description="Undirected; nodes count from 0.")] | None
    smiles: Annotated[str, Field(min_length=1)] | None


class GraphRequest(Graph, SharedOptions):
    pass


class GraphsRequest(SharedOptions):
    graphs: Annotated[list[Graph], Field(fail_fast=True)]


class GraphPrediction(TypedDict):
    id: NotRequired[str]
    label: NotRequired[str]
    confidence: NotRequired[float]
    probabilities: NotRequired[dict[str, float]]
    value: NotRequired[float]
    explanation: NotRequired[dict[str, Any]]


class GraphAnswer(GraphPrediction):
    model: str
    version: int


class GraphsAnswer(TypedDict):
    predictions: list[GraphPrediction]
    model: str
    version: int


PARTS = ("nodes", "num_nodes", "edges", "smiles")
"""The keys that describe the graph itself."""
_GRAPH, _ONE, _MANY = TypeAdapter(Graph), TypeAdapter(GraphRequest), TypeAdapter(GraphsRequest)


def check_graph_request(value: Any, limits: Limits) -> dict[str, Any]:
    """A valid request as its options, its `graphs`, whether it is a `batch`, and its `size` in nodes."""
    batch = isinstance(value, dict) and "graphs" in value
    if not batch:
        value = _with_lists(value)
    elif isinstance(graphs := value["graphs"], list):
        check_count("graphs", len(graphs), limits.batch)
        value = value | {"graphs": list(map(_with_lists, graphs))}
    size = _check_size(value["graphs"] if batch else [value], limits)
    checked = validate(_MANY if batch else _ONE, value)
    return {**checked, "graphs": checked["graphs"] if batch else [checked], "batch": batch, "size": size}


def read_graph(body: Any, limits: Limits) -> WholeGraph:
    """One graph's body, without options."""
    body = _with_lists(body)
    _check_size([body], limits)
    return build_graph(validate(_GRAPH, body))


def build_graph(graph: Mapping[str, Any]) -> WholeGraph:
    """From a valid `Graph`."""
    nodes, count, edges = graph.get("nodes"), graph.get("num_nodes"), graph.get("edges")
    if graph.get("smiles") is not None:
        if not (nodes is None and count is None and edges is None):
            raise InputError("smiles: found nodes or edges too, expected only one form of the graph")
        return from_smiles(graph["smiles"])
    if not nodes and (nodes is not None or count is None):
        raise InputError("nodes: found none, expected a list of each node's features, num_nodes or smiles")
    x = np.zeros((count or 0, 0), np.float32) if nodes is None else _features(nodes)
    if count not in (None, len(x)):
        raise InputError(f"num_nodes: found {count}, expected {len(x)}, the length of nodes")
    pairs = np.array(edges or (), np.int64)
    if edges and pairs.max() >= len(x):
        at = int(pairs.max(1).argmax())
        raise InputError(f"edges[{at}]: found {edges[at]}, expected nodes from 0 to {len(x) - 1}")
    return WholeGraph.of(x, pairs)


def _with_lists(graph: Any) -> Any:
    """In Python, `nodes` and `edges` may be arrays, tensors or tuples, or lists of them."""
    if isinstance(graph, dict):
        for key in ("nodes", "edges"):
            rows = graph.get(key)
            if rows is not None and not (type(rows) is list and (not rows or type(rows[0]) is list)):
                rows = _as_list(rows)
                graph = graph | {key: list(map(_as_list, rows)) if isinstance(rows, list) else rows}
    return graph


def _as_list(items: Any) -> Any:
    return items.tolist() if hasattr(items, "tolist") else list(items) if isinstance(items, tuple) else items


def _features(nodes: list[list[float]]) -> np.ndarray:
    try:
        return np.array(nodes, np.float32)
    except ValueError:
        at = next(at for at, row in enumerate(nodes) if len(row) != len(nodes[0]))
        raise InputError(
            f"nodes[{at}]: found {len(nodes[at])} numbers, expected {len(nodes[0])} like the first node"
        ) from None


def _check_size(graphs: Any, limits: Limits) -> int:
    """Before validation, so that a refusal is quick. A SMILES string counts a node for each character."""
    nodes = edges = 0
    if isinstance(graphs, list):
        for graph in graphs:
            if isinstance(graph, dict):
                listed, count = graph.get("nodes") or graph.get("smiles"), graph.get("num_nodes")
                nodes += len(listed) if isinstance(listed, list | str) else count if type(count) is int else 0
                edges += len(pairs) if isinstance(pairs := graph.get("edges"), list) else 0
    check_count("nodes", nodes, limits.neighbors)
    check_count("edges", edges, limits.neighbors)
    return nodes
