"""A teacher that keeps each node apart from its neighbors, for graphs whose linked nodes differ.

    h_v <- h_v + MLP([norm(h)_v, mean of norm(h)_u over v's neighbors])

This is the "-sep" design of Platonov et al., 2023.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..layers import Dense, Dropout
from ..view import View
from .base import TeacherSettings


@dataclass(frozen=True, kw_only=True)
class Apart(TeacherSettings):
    weight_decay: float = 1e-4
    prior: float = 0.3
    epochs: int = 300
    patience: int = 40
    averaging: float = 0.8
    width: int = 48
    dropout: float = 0.3

    def network(self, inputs: int, classes: int) -> nn.Module:
        return _Network(self, inputs, classes)


class _Network(nn.Module):
    def __init__(self, settings: Apart, inputs: int, classes: int) -> None:
        super().__init__()
        width, self.dropout = settings.width, Dropout(settings.dropout)
        self.first, self.last = Dense(inputs, width), Dense(width, classes)
        self.input_dropout = Dropout(settings.input_dropout)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(settings.layers))
        self.blocks = nn.ModuleList(
            nn.Sequential(Dense(2 * width, width), nn.ReLU(), self.dropout, Dense(width, width))
            for _ in range(settings.layers)
        )

    def forward(self, view: View) -> tuple[Tensor, Tensor]:
        h = self.dropout(self.first(self.input_dropout(view.features)).relu())
        for norm, block in zip(self.norms, self.blocks, strict=True):
            normed = norm(h)
            h = h + block(torch.cat([normed, view.mean @ normed], 1))
        return h, self.last(h)
