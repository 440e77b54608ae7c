"""A teacher in the manner of GRAND (Feng et al., 2020), for graphs whose linked nodes are alike.

    logits = mean over k = 0..hops of Ahat^k MLP(X), with whole nodes' logits dropped at random in training

Its noisy answers on every visible node are pulled towards its own sharpened clean ones. Unlike the paper, it
propagates logits rather than features, which are far wider.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ..layers import Dense, Dropout
from ..loop import fit
from ..scoring import selection_score
from ..task import Task
from ..view import View
from .base import Teacher, TeacherSettings, validation_answers

_STEPS = 4
"""In an epoch. They share one clean pass."""
_WARM_UP = 15
"""Epochs over which the pull grows, so that early mistakes do not lock in."""


@dataclass(frozen=True, kw_only=True)
class Grand(TeacherSettings):
    learning_rate: float = 0.02
    weight_decay: float = 5e-5
    prior: float = 0.9
    epochs: int = 40
    keep_last: bool = True
    averaging: float = 0.7
    width: int = 128
    dropout: float = 0.5
    input_dropout: float = 0.5
    node_dropout: float = 0.5
    hops: int = 8
    consistency: float = 2.5
    """Here it fades only to a third as labels accumulate."""
    eases: bool = True
    """The settings above suit a mean degree of 5 or less. This eases them as it rises to 25."""

    def network(self, inputs: int, classes: int) -> nn.Module:
        return _Network(self, inputs, classes)

    def fit(self, task: Task, title: str | None = None) -> Teacher:
        if self.eases:
            return self._eased(task.fitting.adjacency.nnz / task.fitting.size).fit(task, title)
        network = self.network(task.fitting.width, task.classes).to(task.device)
        strength = self.consistency * max(1 / 3, 1 - 5 * len(task.train) / task.fitting.size)
        epochs = count()

        def losses() -> Iterator[Tensor]:
            pull = strength * min(1, next(epochs) / _WARM_UP)
            with torch.no_grad():
                sharpened = _by_class(2 * network.eval()(task.fitting)[1])
            for _ in range(_STEPS):
                logits = network.train()(task.fitting)[1]
                loss = cross_entropy(logits[task.train], task.train_labels, task.class_weights)
                yield loss + pull * (_by_class(logits) - sharpened).square().sum() / len(logits)

        def score() -> float:
            return selection_score(validation_answers(network, task), task.validation_labels)

        return Teacher(self, network, task, fit(network, losses, score, self.given(len(task.train)), title))

    def _eased(self, degree: float) -> "Grand":
        """Many neighbors average noise away by themselves; strong smoothing then swallows small classes."""
        density = min(1.0, math.log(max(degree, 5) / 5, 5))
        return replace(
            self,
            eases=False,
            hops=round(self.hops * 0.375**density),
            consistency=self.consistency * 0.4**density,
            prior=self.prior * 0.3**density,
            width=16 * max(1, round(self.width * 0.5**density / 16)),
            dropout=self.dropout * 0.6**density,
        )


class _Network(nn.Module):
    def __init__(self, settings: Grand, inputs: int, classes: int) -> None:
        super().__init__()
        self.first = Dense(inputs, settings.width, xavier=True)
        self.last = Dense(settings.width, classes, xavier=True)
        self.input_dropout, self.dropout = Dropout(settings.input_dropout), Dropout(settings.dropout)
        self.node_dropout, self.hops = Dropout(settings.node_dropout), settings.hops

    def forward(self, view: View) -> tuple[Tensor, Tensor]:
        embedding = self.first(self.input_dropout(view.features))
        step = self.last(self.dropout(embedding.relu()))
        total = step = step * self.node_dropout(step.new_ones(len(step), 1))
        for _ in range(self.hops):
            step = view.symmetric @ step
            total = total + step
        return embedding, total / (self.hops + 1)


def _by_class(logits: Tensor) -> Tensor:
    """Probabilities [classes, nodes]: a softmax along a few classes is far faster this way round."""
    return logits.T.contiguous().softmax(0)
