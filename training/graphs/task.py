"""What a method learns from: encoded graphs, their targets, and which of them train and validate."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ...core.graphs.inputs import Category, GraphSchema, Input, Number, model_inputs
from ...core.graphs.whole import WholeGraph
from ..scoring import class_weights
from .collection import Collection
from .views import Batch

_ONE_HOT_BELOW = 1000
_MOST_CODES, _MOST_GUESSED_CODES = 500, 100
_MOST_GUESSED_IN_ALL = 1000
"""Hundreds of columns of counts would otherwise take up to a hundred times their memory."""
BATCH_NODES = 60_000
BATCH_PAIRS = 8_000_000
"""A batch holds at most so many nodes or, for a quadratic model, pairs of nodes; or else a single graph."""


def fit_schema(data: Collection, rows: np.ndarray) -> GraphSchema:
    """From the graphs `rows` alone. Where a format names no codes, few whole numbers count as both kinds."""
    graphs = [data.graphs[row] for row in rows]
    numbers, categories = [], []
    for column, cells in enumerate(np.concatenate([graph.x for graph in graphs]).T):
        values, counts = np.unique(cells, return_counts=True)
        declared = column in (data.categories or ())
        guessed = data.categories is None and 2 < len(values) <= _MOST_GUESSED_CODES
        if len(values) == 1:
            continue
        if declared or (guessed and not (values % 1).any()):
            commonest = np.sort(values[np.argsort(-counts, kind="stable")[:_MOST_CODES]])
            categories.append(Category(column=column, values=commonest.tolist()))
        if not declared:
            flag = values.tolist() == [0, 1]
            numbers.append(Number(column=column, center=0, scale=1) if flag else _number(column, cells))
    if data.categories is None:
        fewest = sorted(categories, key=lambda each: len(each.values))
        fitting = (np.cumsum([len(each.values) for each in fewest]) <= _MOST_GUESSED_IN_ALL).sum()
        categories = sorted(fewest[:fitting], key=lambda each: each.column)
    if numbers or categories:
        return GraphSchema(smiles=data.atoms, numbers=numbers, categories=categories)
    degrees = np.concatenate([np.bincount(graph.edges[0], minlength=len(graph.x)) for graph in graphs])
    if degrees.max() < _ONE_HOT_BELOW:
        return GraphSchema(smiles=data.atoms, degrees=int(degrees.max()) + 1)
    return GraphSchema(smiles=data.atoms, degree=_number(0, degrees))


def _number(column: int, cells: np.ndarray) -> Number:
    return Number(column=column, center=cells.mean(dtype=float), scale=cells.std(dtype=float) or 1)


class GraphTask:
    """`train` and `validation` are rows of `data`. No other graph's label is read."""

    def __init__(
        self, data: Collection, train: np.ndarray, validation: np.ndarray, device: str = "cpu"
    ) -> None:
        self.data, self.train, self.validation, self.device = data, train, validation, torch.device(device)
        self.schema, self.sizes = fit_schema(data, train), data.sizes
        self.classes, self.width = len(data.classes), self.schema.encoding.width
        self.outputs, self.mean_size = self.classes or 1, float(self.sizes[train].mean())
        self.center, self.scale = float(data.labels[train].mean()), float(data.labels[train].std()) or 1.0
        self._inputs: dict[Input, list[np.ndarray]] = {}

    def inputs(self, name: Input) -> list[np.ndarray]:
        """One of the model's inputs, for each graph."""
        if name not in self._inputs:
            self._inputs[name] = _encoded(self.data.graphs, self.schema, name)
        return self._inputs[name]

    def training_rows(self, name: Input) -> Tensor:
        return torch.as_tensor(np.concatenate([self.inputs(name)[row] for row in self.train]))

    @cached_property
    def targets(self) -> Tensor:
        """[graphs, outputs]: one-hot classes, or standardised values."""
        known, targets = (
            np.concatenate([self.train, self.validation]),
            np.zeros((len(self.sizes), self.outputs)),
        )
        if self.classes:
            targets[known, self.data.labels[known].astype(int)] = 1
        else:
            targets[known, 0] = (self.data.labels[known] - self.center) / self.scale
        return torch.as_tensor(targets, dtype=torch.float32, device=self.device)

    @cached_property
    def _class_weights(self) -> Tensor:
        weights = class_weights(self.data.labels[self.train].astype(int), self.classes)
        return torch.as_tensor(weights, device=self.device)

    def errors(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Each graph's cross-entropy, weighted towards rare classes, or its squared error."""
        if self.classes:
            return -(scores.log_softmax(-1) * (targets * self._class_weights)).sum(-1)
        return (scores - targets).square().sum(-1)

    def answer(self, scores: Tensor) -> Tensor:
        """Probabilities, or values in the label's units."""
        return scores.softmax(-1) if self.classes else scores * self.scale + self.center

    def batch(self, rows: np.ndarray) -> Batch:
        return Batch(self.inputs, rows, self.sizes[rows], self.device)

    def batches(self, rows: np.ndarray, most: int, quadratic: bool) -> Iterator[Batch]:
        """`rows` in order, in even batches of at most `most` graphs, cut again where they are large."""
        costs, budget = (self.sizes**2, BATCH_PAIRS) if quadratic else (self.sizes, BATCH_NODES)
        for part in np.array_split(rows, -(-len(rows) // most)):
            yield from map(self.batch, np.split(part, _cuts(costs[part].tolist(), budget)))


def encoded_batch(graph: WholeGraph, schema: GraphSchema, device: torch.device) -> Batch:
    """A graph from outside the task, laid out as training's are."""

    def inputs(name: Input) -> list[np.ndarray]:
        return _encoded([graph], schema, name)

    return Batch(inputs, np.array([0]), np.array([len(graph.x)]), device)


def _encoded(graphs: list[WholeGraph], schema: GraphSchema, name: Input) -> list[np.ndarray]:
    schema = schema.model_copy(update={"reads": [name]})
    return [model_inputs(graph, schema)[name] for graph in graphs]


def _cuts(costs: Sequence[int], budget: int) -> list[int]:
    cuts, total = [], 0
    for place, cost in enumerate(costs):
        if total and total + cost > budget:
            cuts.append(place)
            total = 0
        total += cost
    return cuts
