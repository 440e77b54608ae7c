"""GCN and DiffPool (Ying et al. 2018), each plain or with Non-IID GNN's adaptors.

An adaptor turns a graph's nodes, edges and diameter into a change of one layer's weights, for that graph.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ....core.graphs.inputs import Input
from ..layers import Stack, Standardize, mlp
from ..task import GraphTask
from ..views import Dense, View
from .base import EDGES, GraphMethod, Output, clusters_for


@dataclass(frozen=True, kw_only=True)
class Gcn(GraphMethod):
    """h <- ReLU(Ahat h W_g) in each layer, each column's greatest value over the nodes, and an MLP."""

    name = "gcn"
    layers: int = 3
    gamma: bool = False
    beta: bool = False
    concatenate: bool = False
    """The control: the statistics join the readout."""

    @property
    def reads(self) -> tuple[Input, ...]:
        informed = self.gamma or self.beta or self.concatenate
        return (*EDGES, "degree", "statistics") if informed else (*EDGES, "degree")

    def network(self, task: GraphTask) -> nn.Module:
        return _Flat(self, task, self.width)

    def stack(self, *widths: int) -> Stack:
        return Stack("gcn", list(widths), (self.gamma, self.beta))


@dataclass(frozen=True, kw_only=True)
class DiffPool(Gcn):
    """Z = GCN(A, h), S = softmax(another GCN(A, h)), h <- S^T Z, A <- S^T A S, and a GCN on that."""

    name = "diffpool"
    layers: int = 2
    pooled: float = 0.25
    """Clusters, as a share of the mean graph's nodes."""
    penalties: float = 0.01
    """The weight of |A - S S^T|_F / n, and of the mean entropy of S's rows."""

    def network(self, task: GraphTask) -> nn.Module:
        return _Pooled(self, task)


@dataclass(frozen=True, kw_only=True)
class NonIidGcn(Gcn):
    name = "non-iid-gcn"
    gamma: bool = True
    beta: bool = True


@dataclass(frozen=True, kw_only=True)
class NonIidDiffPool(DiffPool):
    name = "non-iid-diffpool"
    gamma: bool = True
    beta: bool = True


class _Flat(nn.Module):
    def __init__(self, settings: Gcn, task: GraphTask, read_out: int) -> None:
        super().__init__()
        informed, self.concatenate = "statistics" in settings.reads, settings.concatenate
        self.standardize = Standardize(task.training_rows("statistics")) if informed else None
        self.embed = settings.stack(task.width, *[settings.width] * settings.layers)
        self.head = mlp(read_out + 3 * self.concatenate, settings.width, task.outputs, settings.dropout)

    def forward(self, graphs: View) -> Output:
        statistics = self.standardize(graphs["statistics"]) if self.standardize else None
        parts, penalty = self.read_out(graphs, self.embed(graphs, graphs["x"], statistics).relu(), statistics)
        if self.concatenate and statistics is not None:
            parts.append(statistics)
        return Output(self.head(torch.cat(parts, 1)), penalty)

    def read_out(
        self, graphs: View, z: Tensor, statistics: Tensor | None
    ) -> tuple[list[Tensor], Tensor | float]:
        return [graphs.max(z)], 0.0


class _Pooled(_Flat):
    def __init__(self, settings: DiffPool, task: GraphTask) -> None:
        super().__init__(settings, task, 2 * settings.width)
        clusters = clusters_for(task.mean_size, settings.pooled)
        self.assign = settings.stack(task.width, *[settings.width] * (settings.layers - 1), clusters)
        self.coarse = settings.stack(*[settings.width] * (settings.layers + 1))
        self.cluster_size, self.penalties = task.mean_size / clusters, settings.penalties

    def read_out(
        self, graphs: View, z: Tensor, statistics: Tensor | None
    ) -> tuple[list[Tensor], Tensor | float]:
        s = self.assign(graphs, graphs["x"], statistics).softmax(-1)
        coarse = Dense(graphs.gram(s, graphs.neighbors(s)))
        h = self.coarse(coarse, graphs.gram(s, z) / self.cluster_size, statistics).relu()
        parts = [graphs.max(z), coarse.max(h)]
        if not (self.training and self.penalties):
            return parts, 0.0
        entropy = graphs.mean(-(s * (s + 1e-9).log()).sum(-1, keepdim=True))
        return parts, self.penalties * (link_error(graphs, s, coarse.weights) / graphs.sizes + entropy).mean()


def link_error(graphs: View, s: Tensor, pooled: Tensor) -> Tensor:
    """|A - S S^T|_F, whose square is |A|^2 - 2 trace(S^T A S) + |S^T S|^2: no n by n matrix is needed."""
    rest = graphs.gram(s, s).square().sum((1, 2)) - 2 * pooled.diagonal(0, 1, 2).sum(1)
    return (graphs.sum(graphs.degree) + rest[:, None]).clamp(min=1e-6).sqrt()
