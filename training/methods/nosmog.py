"""NOSMOG (Tian et al., 2023): GLNN with DeepWalk positions, similarity distillation and adversarial noise.

A node that training did not see takes the mean position of its neighbors that it did see. So the message is
the stored position, and the MLP's upper layers are the head that combines.
"""

from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.sparse import csr_array, hstack
from torch import Tensor, nn

from ...core.propagation import neighbor_mean
from ..deepwalk import DeepWalk
from ..gamma import ValidationHop
from ..layers import Dense, Network
from ..sparse import Features, features_of
from ..task import Task
from ..teachers import Teacher
from .base import Distilled
from .student import Student


@dataclass(frozen=True, kw_only=True)
class Nosmog(Student):
    labels: float = 0.0
    distillation: float = 1.0
    similarity: float = 0.1
    adversarial: float = 0.02
    epochs: int = 200
    deepwalk: DeepWalk = field(default_factory=DeepWalk)

    def fit(self, task: Task, teacher: Teacher | None, title: str | None = None) -> Distilled:
        seen, view = task.fitting.size, task.checking
        positions = task.fitting.derived(self.deepwalk, lambda: self.deepwalk.positions(task.fitting))
        everyone = np.vstack([positions, neighbor_mean(view.adjacency[seen:][:, :seen], positions)])

        def inputs(rows: np.ndarray) -> Features:
            x, placed = view.x[rows], everyone[rows].astype(np.float32)
            joined = np.hstack([x, placed]) if isinstance(x, np.ndarray) else csr_array(hstack([x, placed]))
            return features_of(joined, task.device)

        hop = ValidationHop(task, with_neighbors=False)
        network, result = self.train(task, teacher, inputs(np.arange(seen)), hop, inputs(hop.rows), title)
        network.cpu().first.absorb(task.gain, view.width)
        frozen = np.zeros((task.size, self.deepwalk.size + 1), np.float32)
        frozen[task.visible] = np.hstack([positions, np.ones((seen, 1))])
        student, head = _Student(network.first, view.width), _Head(network, view.width)
        return Distilled(student=student.eval(), head=head.eval(), frozen=frozen, fit=result, teacher=teacher)


class _Student(nn.Module):
    """message = (position, 1), or zeros for a node without one. own = (the features' share of h, message)."""

    def __init__(self, first: Dense, width: int) -> None:
        super().__init__()
        assert first.bias is not None
        self.width = width
        self.weight, self.bias = nn.Parameter(first.weight[:width].detach().clone()), first.bias

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        message = features[:, self.width :]
        return torch.cat([features[:, : self.width] @ self.weight + self.bias, message], dim=1), message


class _Head(nn.Module):
    def __init__(self, network: Network, width: int) -> None:
        super().__init__()
        self.network = network
        self.weight = nn.Parameter(network.first.weight[width:].detach().clone())

    def forward(self, own: Tensor, mean: Tensor, degree: Tensor) -> Tensor:
        hidden = self.weight.shape[1]
        h, position, known = own[:, :hidden], own[:, hidden:-1], own[:, -1:]
        # Neighbors without a position sent zeros; the mean's last column is the share of the others.
        borrowed = degree.clamp(max=1) * mean[:, :-1] / mean[:, -1:].clamp_min(1e-12)
        return self.network.rest(h + (position + (1 - known) * borrowed) @ self.weight)[1].softmax(1)
