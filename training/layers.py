"""The layers that teachers and students are made of."""

from functools import lru_cache
from itertools import pairwise

import torch
from torch import Tensor, nn

from .sparse import Features

_WINDOWS = 1 << 18
_LARGEST_POOL = 1 << 24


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
    """Dropout whose mask is a random window on one long mask, since drawing costs more than the layer."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Features) -> Features:
        if not self.training or self.rate == 0:
            return x
        return x * self._mask(x) if isinstance(x, Tensor) else x.scaled(self._mask(x.values))

    def _mask(self, like: Tensor) -> Tensor:
        size = like.numel()
        if size > _LARGEST_POOL or self.rate == 1:
            return nn.functional.dropout(torch.ones_like(like), self.rate)
        pool = _masks(self.rate, max(_WINDOWS, 1 << size.bit_length()), like.device, like.dtype)
        start = int(torch.randint(_WINDOWS, ()))
        return pool[start : start + size].view(like.shape)


@lru_cache(maxsize=8)
def _masks(rate: float, size: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    draws = torch.rand(size + _WINDOWS, generator=torch.Generator().manual_seed(0))
    return ((draws >= rate) / (1 - rate)).to(device, dtype)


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
