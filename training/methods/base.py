"""What a method is, and what it hands to export."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from ...core.propagation import blend, with_labels
from ..gamma import mean_and_degree
from ..loop import Fit, Schedule
from ..sparse import shape_of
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
    labels: Literal["ignore", "replace", "append"] = "ignore"
    """What a confirmed label does to its node's message."""
    known: np.ndarray | None = None
    classes: int = 0
    """Unless labels are ignored: those of the task's N nodes (-1 but for training nodes), and their range."""
    choices: tuple[str, ...] = ()
    """What was chosen on validation nodes and why, a sentence each."""

    def states(self, x: np.ndarray | csr_array) -> tuple[np.ndarray, np.ndarray]:
        """(own, message) for `x`, which holds the task's N nodes."""
        parts = []
        for start in range(0, shape_of(x)[0], _CHUNK):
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
        return self.combine(own, self.with_labels(message, slice(None)), adjacency)

    def using_labels(self, task: Task, labels: Literal["replace", "append"]) -> "Distilled":
        known = np.full(task.size, -1)
        known[task.nodes[task.train]] = task.train_labels.cpu().numpy()
        return replace(self, labels=labels, known=known, classes=task.classes)

    def with_labels(self, message: np.ndarray, nodes: np.ndarray | slice) -> np.ndarray:
        """The messages of `nodes` as a cache of the training labels would hold them."""
        if self.known is None:
            return message
        return with_labels(message, self.known[nodes], self.classes, self.labels)

    def combine(self, own: np.ndarray, message: np.ndarray, adjacency: csr_array) -> np.ndarray:
        """`adjacency` has a row for each of `own` and a column for each of `message`."""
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
