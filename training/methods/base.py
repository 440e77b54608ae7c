"""What a method is, and what it hands to export."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from ...core.propagation import blend
from ..gamma import mean_and_degree
from ..loop import Fit, Schedule
from ..task import Task
from ..teachers import Teacher

_CHUNK = 4096


@dataclass(frozen=True, kw_only=True)
class Distilled:
    """A trained student. Its modules are on the CPU, in eval mode, and export with any batch size."""

    student: nn.Module
    """`student(features [B, width + F]) -> (own, message)`. Without a head, both are class probabilities."""
    fit: Fit
    gamma: float = 1.0
    """Without a head, the answer is gamma * own + (1 - gamma) * the neighbors' mean message."""
    frozen: np.ndarray | None = None
    """float32 [N, F], appended to the features of the task's N nodes; zeros for hidden and unknown ones."""
    head: nn.Module | None = None
    """`head(own, mean, degree [B, 1]) -> probabilities`, in place of the blend."""
    teacher: Teacher | None = None

    def states(self, x: np.ndarray | csr_array) -> tuple[np.ndarray, np.ndarray]:
        """(own, message) for `x`, which holds the task's N nodes."""
        parts = []
        for start in range(0, np.shape(x)[0], _CHUNK):
            rows = x[start : start + _CHUNK]
            rows = rows if isinstance(rows, np.ndarray) else rows.toarray()
            if self.frozen is not None:
                rows = np.hstack([rows, self.frozen[start : start + _CHUNK]])
            with torch.no_grad():
                parts.append(self.student(torch.tensor(rows, dtype=torch.float32)))
        own, message = (torch.cat(part).numpy() for part in zip(*parts, strict=True))
        return own, message

    def probabilities(self, x: np.ndarray | csr_array, adjacency: csr_array) -> np.ndarray:
        """The answers [N, classes] that a bundle of this student would serve on these edges."""
        own, message = self.states(x)
        mean, degree = mean_and_degree(message, adjacency)
        if self.head is None:
            return blend(own, mean, degree, self.gamma)
        with torch.no_grad():
            inputs = (torch.tensor(part, dtype=torch.float32) for part in (own, mean, degree[:, None]))
            return self.head(*inputs).numpy()


@dataclass(frozen=True, kw_only=True)
class Method(Schedule):
    """A way to train a student. Its fields are its settings, and their defaults serve for any graph."""

    servable: ClassVar[bool] = True
    """False for a method that needs more than one hop to answer."""

    @property
    def needs_teacher(self) -> bool:
        return True

    def fit(self, task: Task, teacher: Teacher | None, title: str | None = None) -> Distilled:
        raise NotImplementedError


class SoftmaxStudent(nn.Module):
    """Own state and message are both the softmax of a network's logits."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        probabilities = self.network(features).softmax(1)
        return probabilities, probabilities
