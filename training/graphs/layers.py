"""Message-passing layers over any `View`. Each equals PyG's layer of that name, and takes edge weights."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm, leaky_relu

from .views import View

_HEADS = 4


def mlp(inputs: int, width: int, outputs: int, dropout: float = 0.0) -> nn.Sequential:
    dropping = [nn.Dropout(dropout)] if dropout else []
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), *dropping, nn.Linear(width, outputs))


class Standardize(nn.Module):
    """By the training rows. A column that hardly varied there gets no chance to swamp the others later."""

    center: Tensor
    scale: Tensor

    def __init__(self, rows: Tensor, least: float = 0.05) -> None:
        super().__init__()
        spread = rows.std(0, correction=0)
        self.register_buffer("center", rows.mean(0))
        self.register_buffer("scale", (spread > 1e-6) / spread.clamp(min=least))

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.center) * self.scale


class Adaptor(nn.Module):
    """Non-IID GNN's weights for one graph: W_g[a, b] = gamma_a W[a, b] + beta_a, from its statistics."""

    def __init__(self, width: int, gamma: bool, beta: bool) -> None:
        super().__init__()
        self.gamma, self.beta = (nn.Linear(32, width) if on else None for on in (gamma, beta))
        self.hidden = nn.Linear(3, 32)
        for last in filter(None, (self.gamma, self.beta)):
            nn.init.zeros_(last.weight)
            nn.init.zeros_(last.bias)

    def forward(self, graphs: View, h: Tensor, linear: nn.Module, statistics: Tensor) -> Tensor:
        """h W_g = (h * gamma) W + (h . beta) 1^T, which needs no matrix for each graph."""
        state = self.hidden(statistics).relu()
        result = linear(h * graphs.spread(self.gamma(state) + 1) if self.gamma else h)
        return result + (h * graphs.spread(self.beta(state))).sum(-1, keepdim=True) if self.beta else result


class Gcn(nn.Module):
    """D^-1/2 (A + I) D^-1/2 h W + b (Kipf and Welling 2017)."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.linear, self.bias = nn.Linear(inputs, width, bias=False), nn.Parameter(torch.zeros(width))
        self.adaptor: Adaptor | None = None
        nn.init.xavier_uniform_(self.linear.weight)

    def forward(self, graphs: View, h: Tensor, statistics: Tensor | None) -> Tensor:
        h = self.adaptor(graphs, h, self.linear, statistics) if self.adaptor else self.linear(h)
        return graphs.smooth(h) + self.bias


class Gin(nn.Module):
    """MLP(h + A h) (Xu et al. 2019)."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.nn = mlp(inputs, width, width)

    def forward(self, graphs: View, h: Tensor, statistics: Tensor | None) -> Tensor:
        return self.nn(h + graphs.neighbors(h))


class Gat(nn.Module):
    """Four heads of attention over a node and its neighbors (Velickovic et al. 2018)."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.linear, self.bias = nn.Linear(inputs, width, bias=False), nn.Parameter(torch.zeros(width))
        self.own, self.other = (nn.Parameter(torch.empty(_HEADS, width // _HEADS)) for _ in range(2))
        for weight in (self.linear.weight, self.own, self.other):
            nn.init.xavier_uniform_(weight)

    def forward(self, graphs: View, h: Tensor, statistics: Tensor | None) -> Tensor:
        h = self.linear(h).unflatten(-1, (_HEADS, -1))
        own, other = (h * self.own).sum(-1), (h * self.other).sum(-1)
        h = torch.cat([h, torch.ones_like(h[..., :1])], -1)  # The last column sums the softmax's denominator.
        total = graphs.attend(h, own, other, _affinity) + h * _affinity(own + other)[..., None]
        return (total[..., :-1] / total[..., -1:]).flatten(-2) + self.bias


def _affinity(scores: Tensor) -> Tensor:
    return leaky_relu(scores, 0.2).clamp(-30, 30).exp()


class Egc(nn.Module):
    """EGC-S: four smoothed bases, which each node mixes anew for each of four heads (Tailor et al. 2022)."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.bases, self.mixing = nn.Linear(inputs, width, bias=False), nn.Linear(inputs, _HEADS * _HEADS)
        self.bias = nn.Parameter(torch.zeros(width))
        nn.init.xavier_uniform_(self.bases.weight)

    def forward(self, graphs: View, h: Tensor, statistics: Tensor | None) -> Tensor:
        bases = graphs.smooth(self.bases(h)).unflatten(-1, (_HEADS, -1))
        return (self.mixing(h).unflatten(-1, (_HEADS, _HEADS)) @ bases).flatten(-2) + self.bias


BACKBONES = {"gcn": Gcn, "gat": Gat, "gin": Gin, "egc": Egc}


class Norm(nn.BatchNorm1d):
    """A batch of one node has no variance, and goes by the running figures."""

    def forward(self, input: Tensor) -> Tensor:
        fresh = self.training and len(input) > 1
        return batch_norm(input, self.running_mean, self.running_var, self.weight, self.bias, fresh)


class Stack(nn.Module):
    """Layers with a ReLU between them, and none after the last. `adapt` gives GCN layers (gamma, beta)."""

    def __init__(self, backbone: str, widths: list[int], adapt: tuple[bool, bool] = (False, False)) -> None:
        super().__init__()
        layers = [BACKBONES[backbone](inputs, width) for inputs, width in pairwise(widths)]
        for layer, inputs in zip(layers, widths, strict=False) if any(adapt) else ():
            layer.adaptor = Adaptor(inputs, *adapt)
        self.layers = nn.ModuleList(layers)

    def forward(self, graphs: View, h: Tensor, statistics: Tensor | None = None) -> Tensor:
        for depth, layer in enumerate(self.layers):
            h = layer(graphs, h.relu() if depth else h, statistics)
        return h
