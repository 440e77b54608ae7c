"""NIB-HGSL: hierarchical graph structure learning under a nonlinear information bottleneck.

Each level pools the one below, masks its features, learns its edges and encodes it. The loss is
task + beta (sum of the levels' KL)^2. The equations are rebuilt from the paper's prose and from VIB-GSL.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from ....core.graphs.inputs import Input
from ..layers import Norm, Stack, mlp
from ..task import GraphTask
from ..views import Dense, View
from .base import EDGES, GraphMethod, Output, clusters_for

_HEADS = 4


@dataclass(frozen=True, kw_only=True)
class Bottleneck(GraphMethod):
    """The settings that NIB-HGSL shares with VIB-GSL."""

    thresholded = True
    learning_rate: float = 0.01
    backbone: str = "gin"
    width: int = 16
    code: int = 16
    dropout: float = 0.5
    beta: float = 1e-5
    threshold: float = 0.5
    temperature: float = 0.1


@dataclass(frozen=True, kw_only=True)
class NibHgsl(Bottleneck):
    name = "nib-hgsl"
    levels: int = 2
    pooled: float = 0.25
    """Each level's clusters, as a share of the items below. 0 learns edges between the nodes themselves."""
    blend: float = 0.5
    """Lambda: the pooled graph's share, against the learned one's."""
    variational: bool = True

    @property
    def reads(self) -> tuple[Input, ...]:
        return (*EDGES, "degree")

    @property
    def quadratic(self) -> bool:
        return bool(self.levels and not self.pooled)

    def network(self, task: GraphTask) -> nn.Module:
        return _Network(self, task)


class Encoder(nn.Module):
    """A graph to [mu, sigma before its softplus]."""

    def __init__(self, settings: Bottleneck) -> None:
        super().__init__()
        self.gnn = Stack(settings.backbone, [settings.width, settings.width, 2 * settings.code])

    def forward(self, graphs: View, x: Tensor) -> Tensor:
        return graphs.mean(self.gnn(graphs, x))


def sample_codes(encoded: Tensor, noisy: bool) -> tuple[Tensor, Tensor]:
    """From [graphs, levels, 2K]: the codes, and the sum over levels of the mean KL from a standard normal."""
    mu, raw = encoded.chunk(2, -1)
    sigma = softplus(raw - 3) + 1e-6
    information = 0.5 * (mu.square() + sigma.square() - 1 - 2 * sigma.log()).sum((1, 2)).mean()
    return mu + sigma * torch.randn_like(mu) if noisy else mu, information


def sample_edges(probabilities: Tensor, graphs: Dense, settings: Bottleneck, noisy: bool) -> Tensor:
    """Relaxed Bernoulli draws, symmetric and without loops. Without noise they are the median draw."""
    logits = probabilities.clamp(0.01, 0.99).logit()
    if noisy:
        logits = logits + torch.rand_like(logits).logit(1e-6)
    edges = (logits / settings.temperature).sigmoid()
    edges = (edges * (edges >= settings.threshold)).triu(1)
    edges = edges + edges.mT
    return edges if graphs.mask is None else edges * graphs.mask * graphs.mask.mT


def _unit(h: Tensor) -> Tensor:
    return h * (h.square().sum(-1, keepdim=True) + 1e-4).rsqrt()


class _Pool(nn.Module):
    """S = softmax(GCN(phi, x)), where phi_ij = cos(x_i, x_j) + A_ij.

    No feature is negative, so no cosine is, and phi h = U (U^T h) + A h for unit rows U: linear in the nodes.
    """

    def __init__(self, width: int, items: float, clusters: int) -> None:
        super().__init__()
        self.linear, self.size = nn.Linear(width, clusters), items / clusters
        nn.init.normal_(self.linear.weight)

    def forward(self, graphs: View, x: Tensor) -> tuple[Dense, Tensor, Tensor]:
        unit = _unit(x)
        total = (unit * graphs.spread(graphs.gram(unit, torch.ones_like(x[..., :1]))[..., 0])).sum(
            -1, keepdim=True
        )
        h = (graphs.times(unit, graphs.gram(unit, x)) + graphs.neighbors(x)) / (total + graphs.degree + 1e-4)
        s = self.linear(h + x).softmax(-1)
        pooled = graphs.gram(s, graphs.neighbors(s)).triu(1)
        pooled = (pooled + pooled.mT) / (pooled.amax((1, 2), keepdim=True) + 1e-3)
        return Dense(pooled), graphs.gram(s, x) / self.size, s


class StructureLearner(nn.Module):
    def __init__(self, settings: NibHgsl) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.mask = nn.Parameter(torch.full((width,), 2.0))
        self.project, self.norm = mlp(width, width, width), Norm(width, affine=False)
        self.heads = nn.Parameter(torch.rand(_HEADS, width) + 0.5)

    def forward(self, graphs: Dense, x: Tensor) -> tuple[Dense, Tensor, Tensor]:
        """The blended graph, the masked features, and the learned edges."""
        stand_in = self._resampled(graphs, x) if self.training else graphs.mean(x)[:, None]
        x = stand_in + (x - stand_in) * self.mask.sigmoid()
        z = _unit(self._centred(graphs, self.project(x))[:, :, None] * self.heads).flatten(2)
        learned = sample_edges(z @ z.mT / _HEADS, graphs, self.settings, self.training)
        blend = self.settings.blend
        return Dense(blend * graphs.weights + (1 - blend) * learned, graphs.mask), x, learned

    def _centred(self, graphs: Dense, z: Tensor) -> Tensor:
        """Without this every cosine starts above the clamp, where no gradient passes."""
        if graphs.mask is None:
            return self.norm(z.flatten(0, 1)).view_as(z)
        real = graphs.mask[..., 0] > 0
        return torch.zeros_like(z).index_put((real,), self.norm(z[real]))

    def _resampled(self, graphs: Dense, x: Tensor) -> Tensor:
        """Each column drawn again from its own graph's values."""
        items = x.shape[1] if graphs.mask is None else graphs.mask.sum(1, keepdim=True)
        return x.gather(1, (torch.rand_like(x) * items).long())


class _Network(nn.Module):
    def __init__(self, settings: NibHgsl, task: GraphTask) -> None:
        super().__init__()
        self.settings, self.embed = settings, nn.Linear(task.width, settings.width)
        self.pools, items = nn.ModuleList(), task.mean_size
        for _ in range(settings.levels if settings.pooled else 0):
            self.pools.append(_Pool(settings.width, items, items := clusters_for(items, settings.pooled)))
        learned = len(self.pools) or min(settings.levels, 1)
        self.learners = nn.ModuleList(StructureLearner(settings) for _ in range(learned))
        self.encoders = nn.ModuleList(Encoder(settings) for _ in range(learned + 1))
        self.query = nn.Parameter(torch.zeros(settings.code, 1))
        self.head = mlp(settings.code, 2 * settings.code, task.outputs, settings.dropout)

    def forward(self, graphs: View) -> Output:
        x, explanation = self.embed(graphs["x"]).relu(), {}
        encoded = [self.encoders[0](graphs, x)]
        if self.settings.quadratic:
            encoded.append(graphs.densely(x, lambda *given: self.encoders[1](*self.learners[0](*given)[:2])))
        for level, pool in enumerate(self.pools, 1):
            graphs, x, explanation[f"assignment_{level}"] = pool(graphs, x)
            graphs, x, explanation[f"kept_{level}"] = self.learners[level - 1](graphs, x)
            encoded.append(self.encoders[level](graphs, x))
        codes, information = sample_codes(
            torch.stack(encoded, 1), self.training and self.settings.variational
        )
        scores = self.head(((codes @ self.query).softmax(1) * codes).sum(1))
        return Output(scores, self.settings.beta * information.square(), explanation, information)


def backbone_of(backbone: str) -> NibHgsl:
    """Level 0 alone, with no bottleneck: the same layers, width and classifier."""
    return NibHgsl(backbone=backbone, levels=0, beta=0, variational=False)
