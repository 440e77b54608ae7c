"""The leading principal components of the features: few enough to propagate ahead of training."""

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array
from sklearn.utils.extmath import randomized_svd
from torch import Tensor, nn

from .. import ranks
from ..layers import Dense
from ..sparse import squared_lengths
from ..view import View

_SAMPLE = 20_000


class Components(nn.Module):
    """A fixed map from a view's features to at most `count` centred columns, in rows of length 1 or so.

    unit_rows: scale each node's features to length 1 first, so that long documents don't outvote short ones.
    whitening: 0 keeps each component's spread, and 1 makes them all equal.
    """

    def __init__(self, view: View, count: int, unit_rows: bool = False, whitening: float = 0.0) -> None:
        super().__init__()
        self.unit_rows = unit_rows
        x = view.x[torch.randperm(view.size)[:_SAMPLE].numpy()]
        if unit_rows:
            x = diags_array(_inverse_lengths(x)) @ x
        # Centring would make sparse features dense, so one more direction is found, and the mean goes after.
        found = min(count + 1, view.width, view.size)
        seed = int(torch.randint(1 << 31, ()))
        basis = randomized_svd(x, found, n_iter=3, random_state=seed)[2].T  # pyright: ignore[reportArgumentType]
        projected = x @ basis
        mean = projected.mean(0)
        variances, turn = np.linalg.eigh((projected - mean).T @ (projected - mean) / len(projected))
        variances = np.maximum(variances[-count:], 1e-6 * variances[-1] + 1e-20)
        turn = turn[:, -count:] * variances ** (-whitening / 2) / np.sum(variances ** (1 - whitening)) ** 0.5
        self.project = Dense(view.width, len(variances), bias=False).requires_grad_(False)
        self.project.weight.copy_(torch.as_tensor(basis @ turn))
        self.mean = nn.Buffer(torch.as_tensor(mean @ turn, dtype=torch.float32))
        for tensor in (self.project.weight.data, self.mean):  # Another machine may find other signs.
            ranks.firsts(tensor)
        self.to(view.device)

    def forward(self, view: View) -> Tensor:
        z = self.project(view.features)
        if self.unit_rows:
            z *= torch.as_tensor(_inverse_lengths(view.x), device=view.device)[:, None]
        return z.sub_(self.mean)


def _inverse_lengths(x: np.ndarray | csr_array) -> np.ndarray:
    return (1 / np.sqrt(np.maximum(squared_lengths(x), 1e-20))).astype(np.float32)
