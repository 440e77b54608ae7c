"""Learned messages: the student and a small head, trained together through the hop.

    own, message = student(x)
    answer       = head(own, mean of the neighbors' [message, one-hot label], degree)

The head can learn what a blend cannot, such as that a fraudster's neighbors are mostly honest.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from ..layers import Dense, Dropout
from ..loop import fit
from ..losses import divergence
from ..scoring import selection_score
from ..sparse import Features, Sparse
from ..task import Task
from ..teachers import Teacher
from ..view import normalize_rows
from .base import Distilled, Method

_VARIANTS = 8
"""Thinned copies of the edges, used in turn: drawing one costs as much as several epochs."""


@dataclass(frozen=True, kw_only=True)
class Hop(Method):
    learning_rate: float = 0.01
    weight_decay: float = 1e-4
    prior: float = 0.3
    epochs: int = 400
    patience: int = 40
    averaging: float = 0.9
    width: int = 128
    message: int = 32
    dropout: float = 0.3
    input_dropout: float = 0.0
    distillation: float = 1.0
    labels_as_messages: bool = True
    thinning: float = 0.25
    """The share of nodes that lose edges in each step: half of them all, the others a random part."""

    @property
    def needs_teacher(self) -> bool:
        return self.distillation > 0

    def fit(self, task: Task, teacher: Teacher | None, title: str | None = None) -> Distilled:
        student, head = HopStudent(self, task.fitting.width), Head(self, task.classes)
        both = nn.ModuleList([student, head]).to(task.device)
        known = torch.zeros(task.checking.size, task.classes, device=task.device)
        known[task.train] = one_hot(task.train_labels, task.classes).float()
        known = known[:, : head.split[1]]

        def logits(features: Features, hop: _Edges, labels: Tensor) -> Tensor:
            own, message = student(features)
            return head.logits(own[hop.rows], hop.mean @ torch.cat([message, labels], 1), hop.degree)

        rows, soft_labels = task.train, None
        if teacher is not None and self.distillation:
            rows = np.concatenate([rows, np.setdiff1d(np.arange(task.fitting.size), rows)])
            soft_labels = teacher.lesson[1][rows].softmax(1)
        edges = task.fitting.adjacency[rows]
        variants = cycle(
            [_Edges(rows, _thinned(edges, self.thinning), task.device) for _ in range(_VARIANTS)]
        )
        checked = _Edges(task.validation, task.checking.adjacency[task.validation], task.device)

        def losses() -> Iterator[Tensor]:
            # A node's label never reaches the node itself. Masking is for graphs with fewer labels nearby.
            kept = torch.rand(task.fitting.size, 1, device=task.device) > torch.rand(()).item() ** 2
            answers = logits(task.fitting.features, next(variants), known[: task.fitting.size] * kept)
            loss = cross_entropy(answers[: len(task.train)], task.train_labels, task.class_weights)
            if soft_labels is not None:
                loss = loss + self.distillation * divergence(soft_labels, answers).mean()
            yield loss

        def score() -> float:
            answers = logits(task.checking.features, checked, known).softmax(1)
            return _soft_score(answers.cpu().numpy(), task.validation_labels)

        result = fit(both, losses, score, self.given(len(task.train)), title)
        student.first.absorb(task.gain)
        distilled = Distilled(student=student.cpu(), head=head.cpu(), fit=result, teacher=teacher)
        return distilled.using_labels(task, "append") if self.labels_as_messages else distilled


class HopStudent(nn.Module):
    def __init__(self, settings: Hop, inputs: int) -> None:
        super().__init__()
        self.first, self.speak = Dense(inputs, settings.width), Dense(settings.width, settings.message)
        self.keep = Dense(settings.width, 2 * settings.message)
        self.dropout, self.input_dropout = Dropout(settings.dropout), Dropout(settings.input_dropout)

    def forward(self, features: Features) -> tuple[Tensor, Tensor]:
        h = self.dropout(self.first(self.input_dropout(features)).relu())
        return self.keep(h), self.speak(h)


class Head(nn.Module):
    def __init__(self, settings: Hop, classes: int) -> None:
        super().__init__()
        width = 2 * settings.message
        self.split = [settings.message, classes if settings.labels_as_messages else 0]
        self.hear = Dense(settings.message + 2 * self.split[1] + 3, width)
        self.hidden, self.last = Dense(width, width), Dense(width, classes)
        self.dropout = Dropout(settings.dropout)

    def logits(self, own: Tensor, mean: Tensor, degree: Tensor) -> Tensor:
        message, labels = mean.split(self.split, 1)
        labelled = labels.sum(1, keepdim=True)
        # Shares among the labelled neighbors mean the same however many have been confirmed.
        shares = labels / (labelled + 0.5 / (degree + 1))
        sizes = [(degree + 1).log() / 2, 1 / (degree + 1), (labelled * degree + 1).log() / 2]
        h = (own + self.hear(torch.cat([message, labels, shares, *sizes], 1))).relu()
        return self.last(self.dropout(h + self.hidden(h).relu()))

    def forward(self, own: Tensor, mean: Tensor, degree: Tensor) -> Tensor:
        return self.logits(own, mean, degree).softmax(1)


class _Edges:
    """The nodes to answer for, and the operator that gives their neighbors' mean."""

    def __init__(self, rows: np.ndarray, edges: csr_array, device: torch.device) -> None:
        self.rows = torch.as_tensor(rows, device=device)
        self.mean = Sparse(normalize_rows(edges), device)
        self.degree = torch.as_tensor(np.diff(edges.indptr)[:, None], dtype=torch.float32, device=device)


def _thinned(edges: csr_array, share: float) -> csr_array:
    degrees = np.diff(edges.indptr)
    kept = np.clip(2 * torch.rand(len(degrees)).numpy() / share - 1, 0, 1) if share else np.ones(len(degrees))
    thinned = edges.copy()
    thinned.data *= torch.rand(edges.nnz).numpy() < np.repeat(kept, degrees)
    thinned.eliminate_zeros()
    return thinned


def _soft_score(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The selection score, steadied by the log loss, which moves smoothly and rewards a good ranking too."""
    truths = np.maximum(probabilities[np.arange(len(labels)), labels], 1e-3)
    weights = np.bincount(labels)[labels] ** -0.5
    return selection_score(probabilities, labels) + 0.5 * float(np.average(np.log(truths), weights=weights))
