"""GAT (Velickovic et al., 2018). An edge's weight multiplies its attention before the softmax's division."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu
from torch_geometric.nn import GATConv
from torch_geometric.utils import softmax

from ..layers import Dense, Dropout
from ..sparse import Features
from ..view import View
from .base import TeacherSettings
from .stack import Stack


@dataclass(frozen=True, kw_only=True)
class Gat(TeacherSettings):
    width: int = 64
    dropout: float = 0.6
    weight_decay: float = 0.01
    heads: int = 8
    attention_dropout: float = 0.3

    def network(self, inputs: int, classes: int) -> nn.Module:
        sizes = [inputs, *[self.width] * (self.layers - 1)]
        layers = [_Attention(a, self.width, self.heads, self.attention_dropout) for a in sizes[:-1]]
        return Stack([*layers, _Attention(sizes[-1], classes, 1, self.attention_dropout)], _edges, self)


class _WeightedGat(GATConv):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, width // heads, heads, add_self_loops=False)
        self.lin, self.drop = nn.Identity(), Dropout(dropout)

    def edge_update(
        self, alpha_j: Tensor, alpha_i: Any, edge_attr: Any, index: Tensor, ptr: Any, dim_size: Any
    ) -> Tensor:
        scores = leaky_relu(alpha_j + alpha_i, self.negative_slope) + edge_attr
        return self.drop(softmax(scores, index, ptr, dim_size))


class _Attention(nn.Module):
    """The projection stands outside PyG's layer, so that it can take sparse features."""

    def __init__(self, inputs: int, outputs: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.project = Dense(inputs, outputs, bias=False, xavier=True)
        self.attend = _WeightedGat(outputs, heads, dropout)

    def forward(self, x: Features, edges: tuple[Tensor, Tensor]) -> Tensor:
        return self.attend(self.project(x), *edges)


def _edges(view: View) -> tuple[Tensor, Tensor]:
    """(edge_index, the logarithms of the weights [E, 1]), self-loops included."""

    def make() -> tuple[Tensor, Tensor]:
        edges = view.looped(1).tocoo()
        index = torch.as_tensor(np.stack([edges.col, edges.row]), dtype=torch.int64, device=view.device)
        return index, torch.as_tensor(edges.data, device=view.device).log()[:, None]

    return view.derived("gat", make)
