"""Three layouts of graphs behind one set of operations, so that each network is written once.

`Batch` trains, `Single` exports and is attacked, and `Dense` holds pooled or learned structure.
"""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from ...core.graphs.inputs import Input
from ..sparse import Sparse

Affinity = Callable[[Tensor], Tensor]
_GROUP_WASTE = 20_000
"""The padded pairs of nodes that cost about as much as one more call of a network."""


class View:
    """A tensor `h` has a row for each node, and a result for whole graphs is [graphs, ...]."""

    degree: Tensor
    sizes: Tensor
    """[graphs, 1]: their nodes."""

    def __getitem__(self, name: Input) -> Tensor:
        raise NotImplementedError

    def neighbors(self, h: Tensor) -> Tensor:
        """A h."""
        raise NotImplementedError

    def attend(self, h: Tensor, own: Tensor, other: Tensor, affinity: Affinity) -> Tensor:
        """For each node i and head k, the sum over j of A_ij affinity(own_ik + other_jk) h_jk."""
        raise NotImplementedError

    def sum(self, h: Tensor) -> Tensor:
        raise NotImplementedError

    def max(self, h: Tensor) -> Tensor:
        raise NotImplementedError

    def mean(self, h: Tensor) -> Tensor:
        return self.sum(h) / self.sizes

    def spread(self, rows: Tensor) -> Tensor:
        """Each graph's row for each of its nodes, or something that broadcasts to that."""
        raise NotImplementedError

    def gram(self, a: Tensor, b: Tensor) -> Tensor:
        """a^T b within each graph."""
        raise NotImplementedError

    def times(self, h: Tensor, matrices: Tensor) -> Tensor:
        """Each node's row times its graph's matrix."""
        raise NotImplementedError

    def densely(self, h: Tensor, network: Callable[["Dense", Tensor], Tensor]) -> Tensor:
        """A row for each graph, from a network that needs every pair of nodes."""
        raise NotImplementedError

    def smooth(self, h: Tensor) -> Tensor:
        """D^-1/2 (A + I) D^-1/2 h, where D counts the self-loops too."""
        root = self._root if hasattr(self, "_root") else (self.degree + 1).rsqrt()
        self._root, h = root, h * root
        return (self.neighbors(h) + h) * root


class Dense(View):
    """Weights [graphs, n, n], with `h` [graphs, n, width]. `mask` [graphs, n, 1] is 0 on padding."""

    def __init__(self, weights: Tensor, mask: Tensor | None = None) -> None:
        self.weights, self.mask, self.degree = weights, mask, weights.sum(-1, keepdim=True)

    def neighbors(self, h: Tensor) -> Tensor:
        return self.weights @ h

    def attend(self, h: Tensor, own: Tensor, other: Tensor, affinity: Affinity) -> Tensor:
        shares = affinity(own.mT[..., None] + other.mT[..., None, :]) * self.weights[:, None]
        return (shares @ h.transpose(1, 2)).transpose(1, 2)

    def mean(self, h: Tensor) -> Tensor:
        return h.mean(1) if self.mask is None else (h * self.mask).sum(1) / self.mask.sum(1)

    def max(self, h: Tensor) -> Tensor:
        return (h if self.mask is None else h.masked_fill(self.mask == 0, -torch.inf)).amax(1)

    def spread(self, rows: Tensor) -> Tensor:
        return rows[:, None]

    def gram(self, a: Tensor, b: Tensor) -> Tensor:
        return (a if self.mask is None else a * self.mask).mT @ b

    def times(self, h: Tensor, matrices: Tensor) -> Tensor:
        return h @ matrices


class _EdgeList(View):
    weights: Tensor | None = None

    def attend(self, h: Tensor, own: Tensor, other: Tensor, affinity: Affinity) -> Tensor:
        source, target = self["source"], self["target"]
        shares = affinity(own.index_select(0, target) + other.index_select(0, source))
        shares = shares if self.weights is None else shares * self.weights
        return torch.zeros_like(h).index_add(0, target, h.index_select(0, source) * shares[..., None])


class Single(_EdgeList):
    """One graph, as `model_inputs` gives it. `weights` [E, 1] relax its edges."""

    def __init__(self, inputs: dict[str, Tensor], weights: Tensor | None = None) -> None:
        self._inputs, self.weights = inputs, weights
        if "degree" in inputs:
            self.degree = inputs["degree"]

    def __getitem__(self, name: Input) -> Tensor:
        return self._inputs[name]

    def neighbors(self, h: Tensor) -> Tensor:
        messages = h.index_select(0, self["source"])
        messages = messages if self.weights is None else messages * self.weights
        return (h * 0).index_add(0, self["target"], messages)

    def sum(self, h: Tensor) -> Tensor:
        return h.sum(0, keepdim=True)

    def max(self, h: Tensor) -> Tensor:
        return h.amax(0, keepdim=True)

    def mean(self, h: Tensor) -> Tensor:
        return h.mean(0, keepdim=True)

    def spread(self, rows: Tensor) -> Tensor:
        return rows

    def gram(self, a: Tensor, b: Tensor) -> Tensor:
        return (a.T @ b)[None]

    def times(self, h: Tensor, matrices: Tensor) -> Tensor:
        return h @ matrices[0]

    def densely(self, h: Tensor, network: Callable[[Dense, Tensor], Tensor]) -> Tensor:
        nodes, source = h.shape[0], self["source"]
        values = torch.ones_like(source, dtype=h.dtype) if self.weights is None else self.weights[:, 0]
        weights = h.new_zeros(nodes * nodes).index_add(0, self["target"] * nodes + source, values)
        return network(Dense(weights.view(1, nodes, nodes)), h[None])


class Batch(_EdgeList):
    """Graphs end to end, with no padding. Only what a network asks for is put together."""

    def __init__(
        self,
        inputs: Callable[[Input], list[np.ndarray]],
        rows: np.ndarray,
        counts: np.ndarray,
        device: torch.device,
    ) -> None:
        self.rows, self._inputs, self._counts, self._device = rows, inputs, counts, device
        self._starts = np.concatenate([[0], np.cumsum(counts)])
        self._tensors: dict[Input, Tensor] = {}

    def __getitem__(self, name: Input) -> Tensor:
        if name not in self._tensors:
            self._tensors[name] = self._tensor(self._joined(name))
        return self._tensors[name]

    def _tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=self._device)

    def _joined(self, name: Input) -> np.ndarray:
        every = self._inputs(name)
        parts = [every[row] for row in self.rows.tolist()]
        joined = np.concatenate(parts)
        if name in ("source", "target"):
            joined += np.repeat(self._starts[:-1], [len(part) for part in parts])
        return joined

    @cached_property
    def degree(self) -> Tensor:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self["degree"]

    @cached_property
    def sizes(self) -> Tensor:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self._tensor(self._counts[:, None]).float()

    @cached_property
    def _graph_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.rows)), self._counts)

    def _ones(self, columns: np.ndarray, starts: np.ndarray, width: int) -> Sparse:
        values = np.ones(len(columns), np.float32)
        return Sparse(csr_array((values, columns, starts), shape=(len(starts) - 1, width)), self._device)

    @cached_property
    def _adjacency(self) -> Sparse:
        starts = np.concatenate([[0], np.cumsum(self._joined("degree"), dtype=np.int64)])
        adjacency = self._ones(self._joined("source"), starts, len(starts) - 1)
        adjacency.transposed = copy(adjacency)  # It is symmetric.
        return adjacency

    @cached_property
    def _members(self) -> Sparse:
        return self._ones(np.arange(self._starts[-1]), self._starts, self._starts[-1])

    def neighbors(self, h: Tensor) -> Tensor:
        return self._adjacency @ h

    def sum(self, h: Tensor) -> Tensor:
        return self._members @ h

    def max(self, h: Tensor) -> Tensor:
        return embedding_bag(self._members.columns, h, self._members.offsets[:-1], mode="max")

    def spread(self, rows: Tensor) -> Tensor:
        return self._members.transposed @ rows

    @cached_property
    def _blocks(self) -> tuple[int, Tensor, Tensor]:
        """Each graph is padded to whole blocks, not to the largest graph: a block's length, each node's place
        among the blocks, and each block's graph."""
        length = max(8, int(self._counts.mean()) // 2)
        blocks = -(-self._counts // length)
        shifts = (np.cumsum(blocks) - blocks) * length - self._starts[:-1]
        places = np.arange(self._starts[-1]) + shifts[self._graph_of]
        return length, self._tensor(places), self._tensor(np.repeat(np.arange(len(blocks)), blocks))

    def _blocked(self, h: Tensor) -> Tensor:
        length, places, owners = self._blocks
        return (
            h.new_zeros(len(owners) * length, h.shape[1]).index_copy_(0, places, h).unflatten(0, (-1, length))
        )

    def gram(self, a: Tensor, b: Tensor) -> Tensor:
        products = self._blocked(a).mT @ self._blocked(b)
        return a.new_zeros(len(self.rows), *products.shape[1:]).index_add_(0, self._blocks[2], products)

    def times(self, h: Tensor, matrices: Tensor) -> Tensor:
        _, places, owners = self._blocks
        return (self._blocked(h) @ matrices.index_select(0, owners)).flatten(0, 1).index_select(0, places)

    def densely(self, h: Tensor, network: Callable[[Dense, Tensor], Tensor]) -> Tensor:
        """Graphs of like size go together."""
        order, groups, waste = np.argsort(-self._counts, kind="stable"), [], np.inf
        for at in order:
            if groups:
                waste += self._counts[groups[-1][0]] ** 2 - self._counts[at] ** 2
            if waste > _GROUP_WASTE:
                groups.append([])
                waste = 0
            groups[-1].append(at)
        padded = pad(h, (0, 0, 0, 1))
        results = [network(*self._padded(np.array(group), padded)) for group in groups]
        return torch.cat(results)[self._tensor(np.argsort(order))]

    def _padded(self, group: np.ndarray, h: Tensor) -> tuple[Dense, Tensor]:
        """The last row of `h` is for padding."""
        nodes = np.arange(int(self._counts[group[0]]))
        mask = nodes < self._counts[group, None]
        weights = np.zeros((len(group), len(nodes), len(nodes)), np.float32)
        for matrix, row in zip(weights, self.rows[group], strict=True):
            matrix[self._inputs("target")[row], self._inputs("source")[row]] = 1
        places = self._tensor(np.where(mask, self._starts[group, None] + nodes, len(h) - 1))
        dense = Dense(self._tensor(weights), self._tensor(mask[..., None]).float())
        return dense, h.index_select(0, places.flatten()).unflatten(0, mask.shape)
