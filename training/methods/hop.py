"""Learned messages: the student and a small head, trained together through the hop.

    own, message = student(x)
    answer       = head(own, mean of the neighbors' [message, one-hot label], degree)

The head can learn what a blend cannot, such as that a fraudster's neighbors are mostly honest.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice, repeat

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from ..batches import sampled_edges, shuffled_batches, steps_for
from ..layers import Dense, Dropout
from ..loop import fit
from ..losses import divergence
from ..scoring import soft_score
from ..sparse import Features, Sparse, take
from ..task import Task
from ..teachers import Teacher
from ..view import View, normalize_rows
from .base import Distilled, Method

_VARIANTS = 8
"""Thinned copies of the edges, used in turn: drawing one costs as much as several epochs."""
_STRANGERS = 0.3
"""On a graph with no features, the share of nodes whose inputs each step blanks, as a new node's are."""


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
    batch: int = 0
    """How many training nodes a step has, and how many others for the teacher. 0 means the whole graph."""
    neighbors: int = 32
    """How many of a node's neighbors a batch holds at most."""

    @property
    def needs_teacher(self) -> bool:
        return self.distillation > 0

    def in_batches(self) -> "Hop":
        """An epoch is then at least eight steps, not one."""
        return replace(self, batch=self.batch or 256, epochs=min(self.epochs, 60), patience=8, averaging=0.6)

    def fit(self, task: Task, teacher: Teacher | None, title: str | None = None) -> Distilled:
        student = HopStudent(self, task.fitting.width, _STRANGERS if task.featureless else 0)
        head = Head(self, task.classes)
        both = nn.ModuleList([student, head]).to(task.device)
        known = torch.zeros(task.checking.size, task.classes, device=task.device)
        known[task.train] = one_hot(task.train_labels, task.classes).float()
        known = known[:, : head.split[1]]

        soft_labels = teacher.lesson[1].softmax(1) if teacher is not None and self.distillation else None
        steps = (self._batches if self.batch else self._whole)(task, soft_labels is not None)
        count = min(max(steps_for(task.fitting.size, self.batch, task), 8), 64) if self.batch else 1
        checked = _Step(task.checking, task.validation, task.checking.adjacency[task.validation])

        def logits(step: _Step, labels: Tensor) -> Tensor:
            own, message = student(step.features)
            return head.logits(own[step.own], step.mean @ torch.cat([message, labels], 1), step.degree)

        def losses() -> Iterator[Tensor]:
            for step, labelled in islice(steps, count):
                # A node's label never reaches the node itself. Masking is for nodes with fewer labels nearby.
                kept = torch.rand(len(step.nodes), 1, device=task.device) > torch.rand(()).item() ** 2
                answers = logits(step, take(known, step.nodes) * kept)
                loss = cross_entropy(
                    answers[: len(labelled)], task.train_labels[labelled], task.class_weights
                )
                if soft_labels is not None:
                    loss = loss + self.distillation * divergence(take(soft_labels, step.rows), answers).mean()
                yield loss

        def score() -> float:
            answers = logits(checked, take(known, checked.nodes)).softmax(1)
            return soft_score(answers.cpu().numpy(), task.validation_labels)

        result = fit(both, losses, score, self.given(len(task.train)), title)
        student.first.absorb(task.gain)
        distilled = Distilled(student=student.cpu(), head=head.cpu(), fit=result, teacher=teacher)
        return distilled.using_labels(task, "append") if self.labels_as_messages else distilled

    def _whole(self, task: Task, taught: bool) -> Iterator[tuple["_Step", np.ndarray]]:
        """Endless steps, each with the places in `task.train` of the nodes that it begins with."""
        view, rows = task.fitting, task.train
        if taught:
            rows = np.concatenate([rows, np.setdiff1d(np.arange(view.size), rows)])
        edges = view.adjacency[rows]
        variants = [_Step(view, rows, edges, self.thinning, every_node=True) for _ in range(_VARIANTS)]
        return zip(cycle(variants), repeat(np.arange(len(task.train))))

    def _batches(self, task: Task, taught: bool) -> Iterator[tuple["_Step", np.ndarray]]:
        view, others = task.fitting, shuffled_batches(task.fitting.size, self.batch)
        for labelled in shuffled_batches(len(task.train), self.batch):
            rows = np.concatenate([task.train[labelled], next(others)]) if taught else task.train[labelled]
            edges = sampled_edges(view.adjacency, rows, self.neighbors)
            yield _Step(view, rows, edges, self.thinning), labelled


class HopStudent(nn.Module):
    def __init__(self, settings: Hop, inputs: int, strangers: float = 0) -> None:
        super().__init__()
        self.strangers = strangers
        self.first, self.speak = Dense(inputs, settings.width), Dense(settings.width, settings.message)
        self.keep = Dense(settings.width, 2 * settings.message)
        self.dropout, self.input_dropout = Dropout(settings.dropout), Dropout(settings.input_dropout)

    def forward(self, features: Features) -> tuple[Tensor, Tensor]:
        h = self.first(self.input_dropout(features))
        if self.training and self.strangers:
            h = h.where(torch.rand(len(h), 1, device=h.device) > self.strangers, self.first.bias)
        h = self.dropout(h.relu())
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


class _Step:
    """The `rows` to answer for, the `nodes` that this takes, and the operator for the neighbors' mean.

    `edges` has a row for each of `rows`. If it holds a sample, the head is still told the whole degree.
    """

    def __init__(
        self, view: View, rows: np.ndarray, edges: csr_array, thinning: float = 0, every_node: bool = False
    ) -> None:
        indptr = view.adjacency.indptr
        stands_for = (indptr[rows + 1] - indptr[rows]) / np.maximum(np.diff(edges.indptr), 1)
        edges = _thinned(edges, thinning) if thinning else edges
        self.rows = rows
        if every_node:
            self.nodes, self.features, own = np.arange(view.size), view.features, rows
        else:
            self.nodes, places = np.unique(np.concatenate([rows, edges.indices]), return_inverse=True)
            own, columns = np.split(places, [len(rows)])
            edges = csr_array((edges.data, columns, edges.indptr), shape=(len(rows), len(self.nodes)))
            self.features = take(view.features, self.nodes)
        self.own, self.mean = (
            torch.as_tensor(own, device=view.device),
            Sparse(normalize_rows(edges), view.device),
        )
        degree = (np.diff(edges.indptr) * stands_for).round()[:, None]
        self.degree = torch.as_tensor(degree, dtype=torch.float32, device=view.device)


def _thinned(edges: csr_array, share: float) -> csr_array:
    degrees = np.diff(edges.indptr)
    kept = np.clip(2 * torch.rand(len(degrees)).numpy() / share - 1, 0, 1)
    thinned = edges.copy()
    thinned.data *= torch.rand(edges.nnz).numpy() < np.repeat(kept, degrees)
    thinned.eliminate_zeros()
    return thinned
