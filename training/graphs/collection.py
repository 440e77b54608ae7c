"""A set of graphs with their labels, as every reader gives it."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ...core.errors import InputError
from ...core.graphs.whole import WholeGraph


@dataclass(frozen=True)
class Collection:
    graphs: list[WholeGraph]
    labels: np.ndarray
    """float64 [graphs]: a place in `classes`, or the value itself. NaN means unlabelled."""
    classes: list[str]
    """Empty for regression."""
    categories: list[int] | None = None
    """The node features that are codes and not amounts, if the format says."""
    atoms: bool = False
    """The nodes are as `from_smiles` makes them."""
    smiles: list[str] | None = None
    ids: list[str] | None = None
    roles: np.ndarray | None = None
    """Each graph's `Role`, if the data comes split."""
    label_column: str = "label"
    notes: list[str] = field(default_factory=list)

    @property
    def task(self) -> Literal["graph-classification", "graph-regression"]:
        return "graph-classification" if self.classes else "graph-regression"

    @property
    def width(self) -> int:
        return self.graphs[0].x.shape[1]

    @property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.labels))

    @property
    def sizes(self) -> np.ndarray:
        return np.array([len(graph.x) for graph in self.graphs])


def unlabelled(origin: str, graphs: list[WholeGraph], **fields: Any) -> Collection:
    if not graphs:
        raise InputError(f"{origin}: found no graphs, expected at least one")
    return Collection(graphs, np.full(len(graphs), np.nan), [], **fields)
