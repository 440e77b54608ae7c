"""One request on its way through a model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .errors import OneHopError
from .strings import Strings


class Scores:
    """Its `items`, nodes or graphs, going in and, once scored, its results or its `error`."""

    __slots__ = (
        "batch",
        "error",
        "explain",
        "explanations",
        "field",
        "fresh",
        "gamma",
        "items",
        "keys",
        "matrix",
        "neighbors_used",
        "peers",
        "probabilities",
        "unknown_neighbors",
        "unseen_categories",
    )
    keys: Strings
    """For a batch of nodes only: each one's id, or an empty text."""
    probabilities: np.ndarray
    """[items, classes]; for a regression, [items, 1] values."""

    def __init__(
        self, items: Sequence[Any], gamma: float | None, explain: bool, batch: bool, field: str = "nodes"
    ) -> None:
        self.items, self.gamma, self.explain, self.batch, self.field = items, gamma, explain, batch, field
        self.neighbors_used: list[int] = []
        self.unknown_neighbors: dict[int, list[str]] = {}
        self.explanations: list[dict[str, Any]] = []
        self.unseen_categories = 0
        self.error: OneHopError | None = None
        self.matrix: np.ndarray | None = None
        """Every node's `features`, if they came as one array."""
        self.fresh: Sequence[int | None] = ()
        """Each node's row in the student's output, if it has features."""
        self.peers: dict[str | None, int | None] | None = None

    def fail(self, at: int, error: OneHopError) -> None:
        if self.error is None:
            self.error = (
                type(error)(f"{self.field}[{at}].{error}") if self.batch else error.with_traceback(None)
            )


def name_of(item: Mapping[str, Any]) -> str | None:
    """A JSON integer id means its decimal spelling."""
    name = item.get("id")
    return None if name is None else str(name)
