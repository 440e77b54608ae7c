"""CPF (Yang et al., 2021): parameterised label propagation combined with an MLP.

    f_v <- a_v sum over u in N(v) + v of w_uv f_u + (1 - a_v) MLP(x_v),  K times

f starts one-hot on training nodes and uniform elsewhere, and training nodes are reset after each step.
w_uv is the softmax over u of a confidence c_u. It needs K hops to answer, so it is for experiments only.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import one_hot

from ..layers import Dense, Dropout, Mlp
from ..loop import fit
from ..scoring import selection_score
from ..sparse import Sparse
from ..task import Task
from ..teachers import Teacher
from ..view import View
from .base import Distilled, Method


@dataclass(frozen=True, kw_only=True)
class Cpf(Method):
    servable: ClassVar[bool] = False
    hops: int = 8
    width: int = 64
    dropout: float = 0.5
    edge_dropout: float = 0.2
    inductive: bool = True
    """c_u = z . x_u. Otherwise c_u is a free parameter, which is 0 for a node that training didn't see."""
    mlp_once: bool = False
    """Reuse one call of the MLP in every step, as CPF- does."""

    def fit(self, task: Task, teacher: Teacher | None, title: str | None = None) -> Distilled:
        assert teacher is not None
        network = _Network(self, task).to(task.device)
        others = np.setdiff1d(np.arange(task.fitting.size), task.train)
        soft_labels = teacher.lesson[1].softmax(1)[others]
        seen = np.arange(task.fitting.size)

        def losses() -> Iterator[Tensor]:
            yield (network(task.fitting, seen)[others] - soft_labels).norm(dim=1).mean()

        def score() -> float:
            probabilities = network(task.checking, seen)[task.validation]
            return selection_score(probabilities.cpu().numpy(), task.validation_labels)

        result = fit(network, losses, score, self.given(len(task.train)), title)
        return _Propagated(student=network, fit=result, teacher=teacher, task=task)


@dataclass(frozen=True, kw_only=True)
class _Propagated(Distilled):
    """Its `student` takes the whole graph, and can't be exported."""

    task: Task

    def probabilities(self, x: np.ndarray | csr_array, adjacency: csr_array) -> np.ndarray:
        with torch.no_grad():
            return self.student(self.task.view_of(x, adjacency), self.task.visible).cpu().numpy()


class _Network(nn.Module):
    def __init__(self, settings: Cpf, task: Task) -> None:
        super().__init__()
        self.settings, self.task = settings, task
        inputs, nodes = task.fitting.width, task.fitting.size
        self.mlp = Mlp(inputs, settings.width, task.classes, settings.dropout)
        self.balance = nn.Parameter(torch.zeros(nodes, 1))
        self.confidence = (
            Dense(inputs, 1, bias=False) if settings.inductive else nn.Parameter(torch.zeros(nodes, 1))
        )
        self.edge_dropout = Dropout(settings.edge_dropout)

    def forward(self, view: View, seen: np.ndarray) -> Tensor:
        """Probabilities. `seen` says where in `view` the task's visible nodes are."""
        settings, classes = self.settings, self.task.classes
        places = torch.as_tensor(seen, device=view.device)

        def spread(values: Tensor) -> Tensor:
            return values.new_zeros(view.size, 1).index_copy(0, places, values)

        c = self.confidence(view.features) if isinstance(self.confidence, Dense) else spread(self.confidence)
        trust = c.clamp(-20, 20).exp()
        edges = view.derived("looped", lambda: Sparse(view.looped(1), view.device))
        balance = spread(self.balance).sigmoid()
        gathered = balance / (edges @ trust)
        train, known = places[self.task.train], one_hot(self.task.train_labels, classes).float()
        f = known.new_full((view.size, classes), 1 / classes).index_copy(0, train, known)
        h, own = self.mlp.first(view.features), None
        for _ in range(settings.hops):
            if own is None or (self.training and not settings.mlp_once):
                own = (1 - balance) * self.mlp.rest(h)[1]
            f = (gathered * (self.edge_dropout(edges) @ (trust * f)) + own).index_copy(0, train, known)
        return f.softmax(1)
