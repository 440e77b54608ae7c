"""Plain nodes, kept as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from .compiled.hop import FRESH, STORED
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

    @classmethod
    def of_nodes(
        cls, nodes: Sequence[Mapping[str, Any]], ids: Strings, fresh: Sequence[int | None], vectors: Any
    ) -> Self:
        """`vectors` are those of the nodes for which `fresh` is not None."""
        status = np.array([STORED if row is None else FRESH for row in fresh], np.int64)
        x = np.asarray(vectors, np.float32) if len(vectors) else np.empty((len(nodes), 0), np.float32)
        if len(x) < len(nodes):
            x, given = np.empty((len(nodes), x.shape[1]), np.float32), x
            x[status == FRESH] = given
        lists = [node.get("neighbors") for node in nodes]
        if lists.count(None) == len(lists):
            return cls(ids, x, status)
        names = Strings.of(map(str, chain.from_iterable(filter(None, lists))))
        ends = np.cumsum([0, *(len(each or ()) for each in lists)])
        return cls(
            ids, x, status, Lists(names, ends, np.array([each is not None for each in lists], np.int64))
        )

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
