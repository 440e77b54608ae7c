"""The structure-blind baseline: summed node features, then an MLP (Errica et al. 2020)."""

from dataclasses import dataclass

from torch import nn

from ....core.graphs.inputs import Input
from ..layers import Standardize, mlp
from ..task import GraphTask
from ..views import View
from .base import GraphMethod, Output


@dataclass(frozen=True, kw_only=True)
class Mlp(GraphMethod):
    name = "mlp"
    width: int = 64
    dropout: float = 0.3

    @property
    def reads(self) -> tuple[Input, ...]:
        return ("x",)

    def network(self, task: GraphTask) -> nn.Module:
        return _Network(self, task)


class _Network(nn.Module):
    def __init__(self, settings: Mlp, task: GraphTask) -> None:
        super().__init__()
        batch = task.batch(task.train)
        self.standardize = Standardize(batch.sum(batch["x"]), 1)
        self.head = mlp(task.width, settings.width, task.outputs, settings.dropout)

    def forward(self, graphs: View) -> Output:
        return Output(self.head(self.standardize(graphs.sum(graphs["x"]))))
