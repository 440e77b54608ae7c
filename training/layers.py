"""The layers that teachers and students are made of."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from .noise import dropout_mask
from .sparse import Features


class Dense(nn.Module):
    """x W + b for dense or sparse x. W is [inputs, outputs], the layout that a sparse product reads."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True, xavier: bool = False) -> None:
        super().__init__()
        bound = (6 / (inputs + outputs)) ** 0.5 if xavier else inputs**-0.5
        self.weight = nn.Parameter(torch.empty(inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def absorb(self, gain: float, inputs: int | None = None) -> None:
        """Having been trained on gain * x, take x from now on. `inputs` limits this to the first columns."""
        self.weight.data[:inputs] *= gain

    def forward(self, x: Features) -> Tensor:
        if not isinstance(x, Tensor):
            product = x @ self.weight
        elif x.dtype != self.weight.dtype:
            product = (x @ self.weight.to(x.dtype)).float()
        elif self.bias is not None:
            return torch.addmm(self.bias, x, self.weight)
        else:
            product = x @ self.weight
        return product if self.bias is None else product + self.bias


class Dropout(nn.Module):
    """Dropout for dense or sparse input. Without `rescale`, what is kept stays as it is."""

    def __init__(self, rate: float, rescale: bool = True) -> None:
        super().__init__()
        self.rate, self.rescale = rate, rescale

    def forward(self, x: Features) -> Features:
        if not self.training or self.rate == 0:
            return x
        mask = dropout_mask(x if isinstance(x, Tensor) else x.values, self.rate)
        mask = mask if self.rescale else mask.sign()
        return x * mask if isinstance(x, Tensor) else x.scaled(mask)


class Network(nn.Module):
    """A classifier of single nodes, split after its first linear layer.

    Whatever is linear in the input, such as mixing nodes, can be done on that layer's narrow output.
    """

    first: Dense

    def rest(self, h: Tensor) -> tuple[Tensor, Tensor]:
        """From the first layer's output to (embedding, logits)."""
        raise NotImplementedError

    def forward(self, x: Features) -> Tensor:
        return self.rest(self.first(x))[1]


class Mlp(Network):
    """Linear, ReLU, dropout, ..., linear. Its embedding is the last hidden layer before ReLU."""

    def __init__(self, inputs: int, width: int, classes: int, dropout: float, layers: int = 2) -> None:
        super().__init__()
        self.first = Dense(inputs, width)
        self.later = nn.ModuleList(Dense(a, b) for a, b in pairwise([width] * (layers - 1) + [classes]))
        self.dropout = Dropout(dropout)

    def rest(self, h: Tensor) -> tuple[Tensor, Tensor]:
        embedding = h
        for layer in self.later:
            embedding, h = h, layer(self.dropout(h.relu()))
        return embedding, h
