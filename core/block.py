"""Plain nodes, kept as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .compiled.hop import FRESH
from .strings import Strings


class Lists(NamedTuple):
    """The `neighbors` that a block's nodes give. Node i's are `ids` from `ends[i]` to `ends[i + 1]`."""

    ids: Strings
    ends: np.ndarray
    given: np.ndarray
    """For each node, whether it gives a list at all."""


@dataclass(slots=True)
class Block(Sequence[Any]):
    """It stands for a request's `nodes`, whose objects are made only for those that need one."""

    ids: Strings
    """An empty one means none."""
    x: np.ndarray
    """[nodes, width]. Only the rows of FRESH nodes mean anything."""
    status: np.ndarray
    lists: Lists | None = None

    @classmethod
    def of_vectors(cls, ids: Strings, x: np.ndarray) -> Self:
        return cls(ids, x, np.full(len(x), FRESH))

    def part(self, span: slice) -> "Block":
        if span.start == 0 and span.stop >= len(self.x):
            return self
        if lists := self.lists:
            ends = lists.ends[span.start : span.stop + 1]
            lists = Lists(lists.ids.part(slice(ends[0], ends[-1])), ends - ends[0], lists.given[span])
        return Block(self.ids.part(span), self.x[span], self.status[span], lists)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, at: Any) -> Any:
        node = {"id": self.ids[at] or None, "features": self.x[at] if self.status[at] == FRESH else None}
        if self.lists and self.lists.given[at]:
            node["neighbors"] = list(self.lists.ids.part(slice(*self.lists.ends[at : at + 2])))
        return node
