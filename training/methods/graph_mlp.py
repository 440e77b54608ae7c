"""Graph-MLP (Hu et al., 2021): no teacher, and the graph only in the loss.

H = dropout(LayerNorm(GELU(X W0)));  Z = H W1;  logits = Z W2
L = CE + alpha * the neighbor-contrastive loss on Z
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ..batches import shuffled_batches
from ..layers import Dense, Dropout, Network
from ..task import Task
from .student import Student


@dataclass(frozen=True, kw_only=True)
class GraphMlp(Student):
    width: int = 256
    dropout: float = 0.6
    batch: int = 2000
    contrast: float = 30.0
    learning_rate: float = 0.01
    prior: float = 0.7
    epochs: int = 400

    def network(self, inputs: int, classes: int) -> Network:
        return _Network(inputs, self.width, classes, self.dropout)

    def steps(self, task: Task) -> int:
        return max(1, len(task.validation) // self.batch)

    def batches(self, task: Task) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The training nodes, up to half a batch of them, and random others."""
        for labelled in shuffled_batches(len(task.train), (self.batch + 1) // 2):
            others = torch.randperm(task.fitting.size).numpy()[: self.batch]
            yield others[~np.isin(others, task.train[labelled])][: self.batch - len(labelled)], labelled


class _Network(Network):
    def __init__(self, inputs: int, width: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.first = Dense(inputs, width, xavier=True)
        self.embed = nn.Sequential(
            nn.GELU(), nn.LayerNorm(width, eps=1e-6), Dropout(dropout), Dense(width, width, xavier=True)
        )
        self.classify = Dense(width, classes)

    def rest(self, h: Tensor) -> tuple[Tensor, Tensor]:
        z = self.embed(h)
        return z, self.classify(z)
