"""A teacher that trains in mini-batches, after SIGN (Frasca et al., 2020): propagation is done once, ahead.

    logits = MLP([Z, M Z, M M Z, degree]),   with M the mean over neighbors and Z the principal components

A node stands apart from its neighbors in the input, so it suits graphs whose linked nodes differ too.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ..batches import in_chunks, shuffled_batches, steps_for
from ..layers import Dropout, Mlp
from ..loop import fit
from ..scoring import soft_score
from ..sparse import take
from ..task import Task
from ..view import View
from .base import Teacher, TeacherSettings
from .components import Components


@dataclass(frozen=True, kw_only=True)
class Sign(TeacherSettings):
    learning_rate: float = 0.005
    weight_decay: float = 1e-5
    prior: float = 0.3
    epochs: int = 150
    patience: int = 10
    averaging: float = 0.6
    layers: int = 3
    width: int = 128
    dropout: float = 0.3
    input_dropout: float = 0.1
    components: int = 128
    hops: int = 2
    batch: int = 512

    def fit(self, task: Task, title: str | None = None) -> Teacher:
        network = _Network(self, task)
        checked, labels = network.inputs(task.checking, task.validation), len(task.train)
        batches, steps = shuffled_batches(labels, self.batch), steps_for(labels, self.batch, task)

        def losses() -> Iterator[Tensor]:
            for rows in islice(batches, max(steps, 4)):
                logits = network.mlp(network.input_dropout(network.inputs(task.fitting, task.train[rows])))
                yield cross_entropy(logits, task.train_labels[rows], task.class_weights)

        def score() -> float:
            return soft_score(network.mlp(checked).softmax(1).cpu().numpy(), task.validation_labels)

        return Teacher(self, network, task, fit(network, losses, score, self.given(labels), title))


class _Network(nn.Module):
    def __init__(self, settings: Sign, task: Task) -> None:
        super().__init__()
        self.hops, self.components = settings.hops, Components(task.fitting, settings.components)
        inputs = (settings.hops + 1) * len(self.components.mean) + 2
        self.mlp = Mlp(inputs, settings.width, task.classes, settings.dropout, settings.layers)
        self.input_dropout = Dropout(settings.input_dropout)
        self.to(task.device)

    def inputs(self, view: View, rows: np.ndarray) -> Tensor:
        @torch.no_grad()
        def propagated() -> list[Tensor]:
            parts = [self.components(view).mul_(4)]
            for _ in range(self.hops):
                parts.append(view.mean @ parts[-1])
            degree = parts[0].new_tensor(np.diff(view.adjacency.indptr)[:, None]) + 1
            return [*parts, torch.cat([degree.log() / 2, 1 / degree], 1)]

        return torch.cat([take(part, rows) for part in view.remembered(self, propagated)], 1)

    def forward(self, view: View) -> tuple[Tensor, Tensor]:
        return in_chunks(lambda rows: self.mlp.rest(self.mlp.first(self.inputs(view, rows))), view.size)
