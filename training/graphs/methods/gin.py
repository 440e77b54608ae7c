"""GIN (Xu et al. 2019): h <- ReLU(BatchNorm(MLP(h + A h))), and an MLP over every layer's sum."""

from dataclasses import dataclass

import torch
from torch import nn

from ....core.graphs.inputs import Input
from ..layers import Gin as Layer
from ..layers import Norm, Standardize, mlp
from ..task import GraphTask
from ..views import View
from .base import EDGES, GraphMethod, Output


@dataclass(frozen=True, kw_only=True)
class Gin(GraphMethod):
    name = "gin"
    layers: int = 3
    averaging: float = 0.0
    structure: bool = False
    """Nodes also get the student's structural inputs."""

    @property
    def reads(self) -> tuple[Input, ...]:
        return (*EDGES, "structure") if self.structure else EDGES

    def network(self, task: GraphTask) -> nn.Module:
        return _Network(self, task)


class _Network(nn.Module):
    def __init__(self, settings: Gin, task: GraphTask) -> None:
        super().__init__()
        self.standardize = Standardize(task.training_rows("structure")) if settings.structure else None
        inputs, width = task.width + (len(self.standardize.scale) if self.standardize else 0), settings.width
        self.convs = nn.ModuleList(Layer(width if at else inputs, width) for at in range(settings.layers))
        self.norms = nn.ModuleList(Norm(width) for _ in self.convs)
        self.head = mlp(settings.layers * width, width, task.outputs, settings.dropout)
        self.mean_size = task.mean_size

    def forward(self, graphs: View) -> Output:
        h, sums = graphs["x"], []
        if self.standardize:
            h = torch.cat([h, self.standardize(graphs["structure"])], 1)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            h = norm(conv(graphs, h, None)).relu()
            sums.append(graphs.sum(h))
        return Output(self.head(torch.cat(sums, 1) / self.mean_size))
