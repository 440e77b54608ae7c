"""Random tensors that cost nothing to draw: each is a random window on one long tensor, drawn once.

Drawing a dropout mask afresh takes longer than the layer that it follows. Treat the results as read-only.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

_WINDOWS = 1 << 18
_LARGEST_POOL = 1 << 24


def dropout_mask(like: Tensor, rate: float) -> Tensor:
    """0 with probability `rate`, else 1 / (1 - rate)."""
    return _window(like.shape, like.device, like.dtype, rate)


def uniform_noise(shape: Sequence[int], device: torch.device, dtype: torch.dtype) -> Tensor:
    """Between -1 and 1."""
    return _window(shape, device, dtype, None)


def _window(shape: Sequence[int], device: torch.device, dtype: torch.dtype, rate: float | None) -> Tensor:
    size = math.prod(shape)
    if size >= _LARGEST_POOL:
        return _shaped(torch.rand(shape, device=device), rate).to(dtype)
    pool = _pool(max(_WINDOWS, 1 << size.bit_length()), device, dtype, rate)
    start = int(torch.randint(_WINDOWS, ()))
    return pool[start : start + size].view(shape)


@lru_cache(maxsize=8)
def _pool(size: int, device: torch.device, dtype: torch.dtype, rate: float | None) -> Tensor:
    draws = torch.rand(size + _WINDOWS, generator=torch.Generator().manual_seed(0))
    return _shaped(draws, rate).to(device, dtype)


def _shaped(draws: Tensor, rate: float | None) -> Tensor:
    return 2 * draws - 1 if rate is None else (draws >= rate) / ((1 - rate) or 1)
