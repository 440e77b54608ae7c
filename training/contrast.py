"""Graph-MLP's neighbor-contrastive loss, which puts the graph into the loss instead of the network.

    l_i = -ln( sum_j g_ij exp(s_ij / T) / sum_k exp(s_ik / T) ),  s_ij = cos(z_i, z_j),  g = Ahat^hops

j and k range over the other nodes of a batch.
"""

from typing import Any

import numpy as np
import torch
from scipy.sparse import coo_array, csr_array
from torch import Tensor
from torch.nn.functional import normalize

from .sparse import fast_dtype
from .view import View

_LARGE_BATCH = 256


class Neighborhoods:
    """The weights g among the nodes of a batch. The whole of Ahat^hops is never formed."""

    def __init__(self, view: View, hops: int) -> None:
        self.view, self.hops = view, hops
        self._forward = view.symmetric.matrix
        self._backward = csr_array(self._forward.T)

    def weights(self, nodes: np.ndarray) -> coo_array:
        """[B, B]. Paths are grown from both ends, which keeps the factors sparse."""
        if self.hops == 1:
            return coo_array(self._forward[nodes][:, nodes])
        ends = [self._forward[nodes], self._backward[nodes]]
        for hop in range(self.hops - 2):
            ends[hop % 2] = ends[hop % 2] @ (self._forward, self._backward)[hop % 2]
        return coo_array(ends[0] @ ends[1].T)

    def sociable(self, nodes: np.ndarray) -> np.ndarray:
        """Random `nodes` from a large graph are strangers, so half give way to neighbors of the others."""
        degree = self.view.adjacency.nnz / self.view.size
        if len(nodes) * degree**self.hops >= self.view.size:
            return nodes
        kept = nodes[: (len(nodes) + 1) // 2]
        return np.union1d(kept, self.view.random_neighbors(kept))


def contrast_loss(z: Tensor, weights: coo_array, temperature: float, exclude_self: bool) -> Tensor:
    """The mean of l_i over the nodes that have a neighbor in the batch.

    Without `exclude_self` it is the authors' code rather than their formula: s_ii counts as 0, so g_ii
    stays in the numerator and 1 in the denominator, and 1e-8 is added inside the logarithm.
    """
    loss: Any = _Contrast.apply(normalize(z), weights, 1 / temperature, exclude_self)
    return loss


class _Contrast(torch.autograd.Function):
    """The gradient is written out so that one B x B matrix, updated in place, serves both passes."""

    @staticmethod
    def forward(ctx: Any, unit: Tensor, weights: coo_array, sharpness: float, exclude_self: bool) -> Tensor:
        size, device = len(unit), unit.device
        fast = unit.to(fast_dtype(device)) if size > _LARGE_BATCH else unit
        rows, columns = (torch.as_tensor(i, dtype=torch.int64, device=device) for i in weights.coords)
        places = rows * size + columns
        e = ((sharpness * fast) @ fast.T).exp_().fill_diagonal_(0 if exclude_self else 1)
        linked = e.view(-1).index_select(0, places) * torch.as_tensor(weights.data, device=device)
        linked = linked.to(unit.dtype)
        near = unit.new_zeros(size).index_add_(0, rows, linked)
        total = e.sum(1).to(unit.dtype).clamp_min(1e-30)
        counted = near > 0
        near = torch.where(counted, near, 1) + (0 if exclude_self else 1e-8) * total
        share = counted / counted.sum().clamp_min(1)

        # d loss / d s_ij = share_i (e_ij / total_i - g_ij e_ij / near_i)
        push = (share / total).to(e.dtype)
        pull = (-linked * (share / near).index_select(0, rows)).to(e.dtype)
        e.mul_(push[:, None] + push)  # s_ij and s_ji are one number, so their derivatives add
        e.view(-1).index_add_(0, places, pull).index_add_(0, columns * size + rows, pull)
        ctx.gradient = sharpness * (e.fill_diagonal_(0) @ fast).to(unit.dtype)
        return (share * (total / near).log()).sum()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        return gradients[0] * ctx.gradient, None, None, None
