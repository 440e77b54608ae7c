"""The student: an MLP over pooled node features and cheap structural ones. It passes no messages."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout

from ....core.graphs.inputs import Input
from ..layers import Standardize, mlp
from ..task import GraphTask
from ..views import View
from .base import GraphMethod, Model, Output


@dataclass(frozen=True, kw_only=True)
class Student(GraphMethod):
    name = "student"
    learning_rate: float = 0.003
    weight_decay: float = 1e-4
    prior: float = 0.0
    batch: int = 128
    width: int = 64
    dropout: float = 0.2
    members: int = 4
    """So many heads learn apart and answer together, which steadies a small set."""
    node_width: int = 0
    """The width of an MLP over each node before the pooling. With 0, only fixed summaries are pooled."""
    distillation: float = 0.5
    """A teacher's share of each labelled graph's target. It has all of an unlabelled graph's."""

    @property
    def reads(self) -> tuple[Input, ...]:
        return ("summary", "x", "structure") if self.node_width else ("summary",)

    def network(self, task: GraphTask) -> nn.Module:
        return _Network(self, task)

    def lesson(self, task: GraphTask, teacher: Model | None) -> tuple[np.ndarray, Tensor]:
        if teacher is None:
            return super().lesson(task, teacher)
        rows = np.concatenate([task.train, np.flatnonzero(np.isnan(task.data.labels))])
        scores, targets = teacher.scores(rows), task.targets.clone()
        targets[rows] = scores.softmax(1) if task.classes else scores
        targets[task.train] = task.targets[task.train].lerp(targets[task.train], self.distillation)
        return rows, targets


class _Network(nn.Module):
    def __init__(self, settings: Student, task: GraphTask) -> None:
        super().__init__()
        self.settings, self.mean_size, members = settings, task.mean_size, settings.members
        self.summary = Standardize(task.training_rows("summary"))
        if width := settings.node_width:
            self.structure = Standardize(task.training_rows("structure"))
            self.nodes = mlp(task.width + len(self.structure.scale), width, width)
        self.first = nn.Linear(len(self.summary.scale) + 2 * width, members * settings.width)
        self.last = nn.Parameter(
            torch.randn(members, settings.width, task.outputs) * 0.3 / settings.width**0.5
        )
        self.bias = nn.Parameter(torch.zeros(members, 1, task.outputs))

    def forward(self, graphs: View) -> Output:
        settings = self.settings
        h = dropout(self.summary(graphs["summary"]), settings.dropout, self.training)
        if settings.node_width:
            nodes = self.nodes(torch.cat([graphs["x"], self.structure(graphs["structure"])], 1)).relu()
            h = torch.cat([h, graphs.sum(nodes) / self.mean_size, graphs.mean(nodes)], 1)
        h = self.first(h).relu()
        if not self.training:
            return Output(torch.addmm(self.bias.mean(0), h, self.last.flatten(0, 1) / settings.members))
        return Output(
            torch.baddbmm(self.bias, h.unflatten(1, (settings.members, -1)).transpose(0, 1), self.last)
        )
