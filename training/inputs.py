"""What the networks see of a graph: its features, scaled, or its structure if it has no features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from .graph import Graph
from .scaling import Scaling
from .structure import structural_inputs


@dataclass(frozen=True)
class Inputs:
    """Nothing here depends on hidden nodes, apart from their own rows of `x`."""

    x: np.ndarray | csr_array
    """Every node's scaled features, then `structure`."""
    scaling: Scaling
    structure: np.ndarray | None
    """Zeros for hidden nodes, as for any node that a bundle doesn't know."""

    @classmethod
    def of(cls, graph: Graph, hidden: np.ndarray) -> Self:
        """`hidden` is bool [nodes]."""
        visible = np.flatnonzero(~hidden)
        seen = graph.x[visible]
        scaling = Scaling.fit(seen)
        x = scaling.apply(graph.x)
        if graph.schema.width and (seen.max(axis=0) != seen.min(axis=0)).sum():
            return cls(x, scaling, None)
        found = structural_inputs(graph.adjacency[visible][:, visible])
        structure = np.zeros((len(hidden), found.shape[1]), np.float32)
        structure[visible] = found
        return cls(np.hstack([dense(x), structure]), scaling, structure)

    def describe(self) -> list[str]:
        if self.structure is not None:
            return [
                "The nodes have no features that vary, so the model learns from each node's place in the "
                "graph at training. A node added later has only its neighbors to go by."
            ]
        changed, heavy = len(self.scaling.changed), len(self.scaling.heavy)
        if not changed:
            return []
        curved = f", {heavy:,} of them on a logarithmic curve" if heavy else ""
        return [f"The model itself scales {changed:,} of its inputs{curved}, so send it raw values."]


def dense(x: np.ndarray | csr_array) -> np.ndarray:
    return x if isinstance(x, np.ndarray) else x.toarray()


def side_by_side(*parts: np.ndarray | None) -> np.ndarray | None:
    """The columns of those parts that exist."""
    present = [part for part in parts if part is not None]
    return np.hstack(present) if present else None
