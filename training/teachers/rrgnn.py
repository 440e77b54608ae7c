"""RRGNN (Liu, Ye, Yang and Cao): a GNN on a randomly reconstructed graph. The equations are reconstructed.

    R = keep (1 + sigmoid(X w_a + b_a)) X / (1 - rho) in the first layer, and H in later ones
    s = sigmoid(R w_s + b_s);  P = diag(s) Ahat + diag(1 - s) A_knn + mu diag(R w_k + b_k)
    H <- ReLU(P R W_m) + ln(1 + alpha m / L) ReLU(Ahat X V_m), the second term in middle layers only
    L = CE + lambda MSE(linear(|h_i - h_j|), cos(x_i, x_j))

P is never formed: its three parts are applied to R W_m in turn.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from ..layers import Dense, Dropout
from ..sparse import Features, Sparse
from ..view import View
from .base import TeacherSettings
from .similar import Similar, similar_nodes

_PAIRS = 10_000


@dataclass(frozen=True, kw_only=True)
class Rrgnn(TeacherSettings):
    layers: int = 4
    dropout: float = 0.8
    input_dropout: float = 0.8
    learning_rate: float = 0.02
    epochs: int = 500
    patience: int = 100
    nearest: int = 20
    """k of the feature graph; 0 leaves that graph out."""
    node_dropout: float = 0.2
    """rho"""
    amplify: bool = True
    adaptive: bool = True
    """Learn s for each node. Otherwise it stays at sigmoid(b_s)."""
    fusion_bias: float = 2.0
    """Where b_s starts."""
    self_loops: float = 0.1
    """mu"""
    branches: float = 3.0
    """alpha; 0 leaves the branches out."""
    pair_loss: float = 0.01
    """lambda"""

    def network(self, inputs: int, classes: int) -> nn.Module:
        return _Network(self, inputs, classes)

    def similar(self, view: View) -> Similar:
        k = self.nearest or 5
        return view.derived(("similar", k), lambda: similar_nodes(view, k))

    def penalty(self, network: nn.Module, view: View, embedding: Tensor) -> Tensor | float:
        if not self.pair_loss:
            return 0.0
        assert isinstance(network, _Network)
        similar = self.similar(view)
        count = len(similar.cosines)
        chosen = torch.randint(count, (_PAIRS,)) if count > _PAIRS else torch.arange(count)
        loss = pair_loss(network.compare, embedding, similar.pairs[chosen.numpy()], similar.cosines[chosen])
        return self.pair_loss * loss


def pair_loss(compare: nn.Module, hidden: Tensor, pairs: np.ndarray, cosines: Tensor) -> Tensor:
    """How badly `compare` reads two nodes' feature similarity from the gap between their hidden states."""
    signs = np.tile(np.array([1, -1], np.float32), len(pairs))
    starts = np.arange(0, pairs.size + 1, 2)
    subtract = Sparse(csr_array((signs, pairs.ravel(), starts), (len(pairs), len(hidden))), hidden.device)
    return mse_loss(compare((subtract @ hidden).abs())[:, 0], cosines)


class _Layer(nn.Module):
    """P R W + b"""

    def __init__(self, settings: Rrgnn, inputs: int, outputs: int, first: bool) -> None:
        super().__init__()
        self.settings = settings
        self.transform = Dense(inputs, outputs, bias=False, xavier=True)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.gates = Dense(inputs, 3, bias=False)  # w_a, w_s and w_k
        self.gate_bias = nn.Parameter(torch.tensor([0.0, settings.fusion_bias, 0.0]))
        self.amplify = first and settings.amplify
        self.node_dropout = Dropout(settings.node_dropout if first else 0)

    def forward(self, x: Features, view: View) -> Tensor:
        settings = self.settings
        attention, fusion, loop = self.gates(x).split(1, dim=1)
        attention_bias, fusion_bias, loop_bias = self.gate_bias
        # R is x with its rows scaled, so the scale is applied to the narrow products instead.
        scale = 1 + (attention + attention_bias).sigmoid() if self.amplify else torch.ones_like(attention)
        scale = self.node_dropout(scale)
        h = self.transform(x)
        if self.amplify or self.node_dropout.rate:
            h = scale * h
        out = view.symmetric @ h
        if settings.nearest:
            s = (scale * fusion + fusion_bias if settings.adaptive else fusion_bias.detach()).sigmoid()
            out = torch.lerp(settings.similar(view).operator @ h, out, s)
        if settings.self_loops:
            out = out.addcmul(settings.self_loops * (scale * loop + loop_bias), h)
        return out + self.bias


class _Network(nn.Module):
    def __init__(self, settings: Rrgnn, inputs: int, classes: int) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        sizes = pairwise([inputs, *[width] * (settings.layers - 1), classes])
        self.layers = nn.ModuleList(_Layer(settings, a, b, m == 0) for m, (a, b) in enumerate(sizes))
        middle = settings.layers - 2 if settings.branches else 0
        self.branches = nn.ModuleList(Dense(inputs, width, bias=False, xavier=True) for _ in range(middle))
        self.dropout, self.input_dropout = Dropout(settings.dropout), Dropout(settings.input_dropout)
        if settings.pair_loss:
            self.compare = Dense(width, 1)

    def forward(self, view: View) -> tuple[Tensor, Tensor]:
        """The embedding is the first hidden layer."""
        first, *middle, last = self.layers
        x = self.input_dropout(view.features)
        embedding = h = first(x, view).relu()
        for index, layer in enumerate(middle):
            h = layer(self.dropout(h), view).relu()
            if self.branches:
                strength = math.log1p(self.settings.branches * (index + 2) / self.settings.layers)
                h = h.add((view.symmetric @ self.branches[index](x)).relu(), alpha=strength)
        return embedding, last(self.dropout(h), view)
