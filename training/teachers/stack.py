"""Graph layers in a row, and PyG's convolution on a cached operator."""

from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor, nn
from torch_geometric.nn import GCNConv

from ..layers import Dense, Dropout
from ..view import View
from .base import TeacherSettings


def propagate(self: Any, edge_index: Any, size: Any = None, **kwargs: Any) -> Tensor:
    """Replaces a PyG layer's message passing by one product with the `Sparse` given as its edges."""
    return edge_index @ kwargs["x"]


class Convolution(GCNConv):
    """P x W + b, where P is an already normalised `Sparse` and x may be sparse too."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, normalize=False)
        self.lin = Dense(inputs, outputs, bias=False, xavier=True)

    propagate = propagate


class Stack(nn.Module):
    """Layers called as `layer(h, edges(view))`, with ReLU and dropout between them."""

    def __init__(
        self, layers: Iterable[nn.Module], edges: Callable[[View], Any], settings: TeacherSettings
    ) -> None:
        super().__init__()
        self.layers, self.edges = nn.ModuleList(layers), edges
        self.dropout, self.input_dropout = Dropout(settings.dropout), Dropout(settings.input_dropout)

    def forward(self, view: View) -> tuple[Tensor, Tensor]:
        edges = self.edges(view)
        first, *later = self.layers
        embedding = h = first(self.input_dropout(view.features), edges)
        for layer in later:
            embedding, h = h, layer(self.dropout(h.relu()), edges)
        return embedding, h
