"""A batch of nodes that each bring a vector and at most an id, kept as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .strings import Strings


@dataclass(frozen=True)
class Block(Sequence[Any]):
    """It stands for a request's `nodes`, whose objects are made only for those that need one."""

    ids: Strings
    """An empty one means none."""
    x: np.ndarray
    """[nodes, width]."""

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, at: Any) -> Any:
        return {"features": self.x[at], "id": self.ids[at] or None}
