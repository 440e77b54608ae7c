"""PyG's deeper GNNs, which RRGNN is compared with. Their settings follow their papers and PyG's examples."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import APPNP, ARMAConv, GCN2Conv, JumpingKnowledge

from ..layers import Dense, Dropout
from ..sparse import Sparse
from ..view import View, normalize_symmetric
from .base import TeacherSettings
from .stack import Convolution, propagate


class _Network(nn.Module):
    """A linear layer, whatever `body` does with the graph layers, and another linear layer."""

    def __init__(self, settings: "_Baseline", inputs: int, classes: int, *layers: nn.Module) -> None:
        super().__init__()
        self.settings, self.layers = settings, nn.ModuleList(layers)
        self.first, self.last = Dense(inputs, settings.width, xavier=True), Dense(settings.width, classes)
        self.dropout, self.input_dropout = Dropout(settings.dropout), Dropout(settings.input_dropout)

    def forward(self, view: View) -> tuple[Tensor, Tensor]:
        embedding = self.first(self.input_dropout(view.features))
        return embedding, self.settings.body(self, embedding, view)


@dataclass(frozen=True, kw_only=True)
class _Baseline(TeacherSettings):
    layers: int = 4
    width: int = 64
    dropout: float = 0.5
    input_dropout: float = 0.5
    epochs: int = 500
    patience: int = 100

    def body(self, network: _Network, h: Tensor, view: View) -> Tensor:
        raise NotImplementedError


class _Appnp(APPNP):
    propagate = propagate


@dataclass(frozen=True, kw_only=True)
class Appnp(_Baseline):
    """Gasteiger et al., 2019: an MLP's logits, spread by `layers` steps of personalised PageRank."""

    def network(self, inputs: int, classes: int) -> nn.Module:
        return _Network(self, inputs, classes, _Appnp(self.layers, alpha=0.1, normalize=False))

    def body(self, network: _Network, h: Tensor, view: View) -> Tensor:
        return network.layers[0](network.last(network.dropout(h.relu())), view.symmetric)


class _Gcn2(GCN2Conv):
    propagate = propagate


@dataclass(frozen=True, kw_only=True)
class Gcn2(_Baseline):
    """GCNII (Chen et al., 2020): an initial residual and identity mapping in each layer."""

    dropout: float = 0.6
    input_dropout: float = 0.6
    layer_decay: float = 0.01
    """More weight decay, for the graph layers alone."""

    def penalty(self, network: nn.Module, view: View, embedding: Tensor) -> Tensor | float:
        assert isinstance(network, _Network)
        return self.layer_decay / 2 * sum(p.square().sum() for p in network.layers.parameters())

    def network(self, inputs: int, classes: int) -> nn.Module:
        layers = (_Gcn2(self.width, 0.1, 0.5, m + 1, normalize=False) for m in range(self.layers))
        return _Network(self, inputs, classes, *layers)

    def body(self, network: _Network, h: Tensor, view: View) -> Tensor:
        initial = h = h.relu()
        for layer in network.layers:
            h = layer(network.dropout(h), initial, view.symmetric).relu()
        return network.last(network.dropout(h))


@dataclass(frozen=True, kw_only=True)
class JkNet(_Baseline):
    """Xu et al., 2018: the classifier sees the maximum over all GCN layers."""

    def network(self, inputs: int, classes: int) -> nn.Module:
        layers = (Convolution(self.width, self.width) for _ in range(self.layers - 1))
        return _Network(self, inputs, classes, *layers, JumpingKnowledge("max"))

    def body(self, network: _Network, h: Tensor, view: View) -> Tensor:
        *layers, jump = network.layers
        states = [(view.symmetric @ h).relu()]
        for layer in layers:
            states.append(layer(network.dropout(states[-1]), view.symmetric).relu())
        return network.last(network.dropout(jump(states)))


class _Arma(ARMAConv):
    def propagate(self, edge_index: Any, size: Any = None, **kwargs: Any) -> Tensor:
        return torch.stack([edge_index @ stack for stack in kwargs["x"]])


@dataclass(frozen=True, kw_only=True)
class Arma(_Baseline):
    """Bianchi et al., 2021: ARMA filters, each of two stacks and two steps."""

    input_dropout: float = 0.75

    def network(self, inputs: int, classes: int) -> nn.Module:
        layers = (_Arma(self.width, self.width, 2, 2, shared_weights=True) for _ in range(self.layers // 2))
        return _Network(self, inputs, classes, *layers)

    def body(self, network: _Network, h: Tensor, view: View) -> Tensor:
        operator = view.derived("arma", lambda: Sparse(normalize_symmetric(view.adjacency), view.device))
        for layer in network.layers:
            h = layer(network.dropout(h), operator)
        return network.last(network.dropout(h))
