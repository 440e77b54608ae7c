"""What every teacher shares: its settings, its training, and its answers on any graph."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ..loop import Fit, Schedule, fit
from ..scoring import selection_score
from ..task import Task
from ..view import View

_WARM_UP = 15


@dataclass(frozen=True, kw_only=True)
class TeacherSettings(Schedule):
    """A kind of teacher. Its network maps a `View` to (embedding [N, width], logits [N, classes])."""

    layers: int = 2
    width: int = 128
    dropout: float = 0.0
    input_dropout: float = 0.0
    epochs: int = 200
    label_smoothing: float = 0.0
    consistency: float = 0.0
    """How hard answers under dropout are pulled to the sharpened answers without it, on all visible nodes.

    It stands in for labels, so it fades to nothing as a fifth of the nodes become training nodes. It
    grows from nothing over the first epochs, when it would lock in guesses and could lose a whole class.
    """

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    def network(self, inputs: int, classes: int) -> nn.Module:
        raise NotImplementedError

    def penalty(self, network: nn.Module, view: View, embedding: Tensor) -> Tensor | float:
        """What is added to the cross-entropy."""
        return 0.0

    def fit(self, task: Task, title: str | None = None) -> "Teacher":
        """Consistency can feed on its own mistakes until whole classes vanish, so a plain teacher is trained
        as well. It is the one returned if it leads on validation by more than about a standard error."""
        consistency = self.consistency * max(0, 1 - 5 * len(task.train) / task.fitting.size)
        if not consistency:
            return self._train(task, 0, title)
        with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
            plain = self.plain()._train(task, 0, title)
        consistent = self._train(task, consistency, title)
        return (
            plain
            if plain.fit.score > consistent.fit.score + 0.4 / len(task.validation) ** 0.5
            else consistent
        )

    def plain(self) -> Self:
        """Without consistency, and without the strong regularisation that goes with it."""
        return replace(self, consistency=0, dropout=min(self.dropout, 0.3), prior=self.prior / 8)

    def _train(self, task: Task, consistency: float, title: str | None) -> "Teacher":
        network = self.network(task.fitting.width, task.classes).to(task.device)
        epochs = count()

        def losses() -> Iterator[Tensor]:
            embedding, logits = network(task.fitting)
            loss = cross_entropy(
                logits[task.train],
                task.train_labels,
                task.class_weights,
                label_smoothing=self.label_smoothing,
            )
            if consistency:
                with torch.no_grad():
                    sharpened = (2 * network.eval()(task.fitting)[1]).softmax(1)
                weight = consistency * min(1, next(epochs) / _WARM_UP)
                loss = loss + weight * (logits.softmax(1) - sharpened).square().sum(1).mean()
            yield loss + self.penalty(network, task.fitting, embedding)

        def score() -> float:
            return selection_score(validation_answers(network, task), task.validation_labels)

        return Teacher(self, network, task, fit(network, losses, score, self.given(len(task.train)), title))


@torch.no_grad()
def validation_answers(network: nn.Module, task: Task) -> np.ndarray:
    return network(task.checking)[1][task.validation].softmax(1).cpu().numpy()


@dataclass(frozen=True)
class Teacher:
    """A trained GNN."""

    settings: TeacherSettings
    network: nn.Module
    task: Task
    fit: Fit
    cut: bool = False
    """Whether a part of it ran out of its own share of the time."""

    @cached_property
    def lesson(self) -> tuple[Tensor, Tensor]:
        """(embedding, logits) of the task's visible nodes, computed without the hidden ones."""
        with torch.no_grad():
            return self.network(self.task.fitting)

    def validation_logits(self) -> Tensor:
        with torch.no_grad():
            return self.network(self.task.checking)[1][self.task.validation]

    def probabilities(self, x: np.ndarray | csr_array, adjacency: csr_array) -> np.ndarray:
        """float32 [N, classes] on any graph whose features are scaled like the task's."""
        with torch.no_grad():
            return self.network(self.task.view_of(x, adjacency))[1].softmax(1).cpu().numpy()
