"""Several processes that train as one, under torchrun. Outside `joined`, each function is the plain case.

Every process holds the whole graph and the same weights, and takes its share of each batch. Whatever steers
training is the first process's to decide, since clocks and rounding differ between machines.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, distributed, nn

Number = TypeVar("Number", bool, int, float)
_place, _size, _parted = 0, 1, False


@contextmanager
def joined() -> Iterator[None]:
    """Work with the other processes that torchrun started, unless the caller has a group of its own.

    Only once: the others exit afterwards, so whatever the first trains later it trains alone.
    """
    global _place, _size, _parted
    if not launched():
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    distributed.init_process_group("gloo")
    _place, _size = distributed.get_rank(), distributed.get_world_size()
    try:
        yield
    finally:
        _place, _size, _parted = 0, 1, True
        distributed.destroy_process_group()


def launched() -> bool:
    return distributed.is_torchelastic_launched() and not distributed.is_initialized() and not _parted


def follows() -> bool:
    """Whether torchrun started this process, and not as the first."""
    return launched() and int(os.environ["RANK"]) > 0


def count() -> int:
    return _size


def agreed(value: Number) -> Number:
    """The first process's value."""
    return value if _size == 1 else type(value)(firsts(torch.tensor(value, dtype=torch.float64)).item())


def firsts(tensor: Tensor) -> Tensor:
    """Overwrite `tensor` with the first process's."""
    if _size > 1:
        distributed.broadcast(tensor, 0)
    return tensor


def firsts_bytes(data: bytes) -> bytes:
    size = agreed(len(data))
    buffer = np.frombuffer(data, np.uint8) if _place == 0 else np.zeros(size, np.uint8)
    return firsts(torch.tensor(buffer)).numpy().tobytes()


def all_equal(value: int) -> bool:
    bounds = torch.tensor([value, -value])
    if _size > 1:
        distributed.all_reduce(bounds, distributed.ReduceOp.MAX)
    return bool(bounds[0] == -bounds[1])


def share(batch: np.ndarray) -> np.ndarray:
    """This process's part of a batch, or all of one that is too small to divide."""
    return batch if len(batch) < _size else np.ascontiguousarray(batch[_place::_size])


def span(rows: int) -> slice:
    """This process's stretch of so many rows."""
    step = -(-rows // _size)
    return slice(min(rows, _place * step), min(rows, (_place + 1) * step))


def gathered(part: np.ndarray, rows: int) -> np.ndarray:
    """In the first process, all the `span`s of an array put together. The others get their own back."""
    if _size == 1:
        return part
    padded = torch.zeros(-(-rows // _size), part.shape[1])
    padded[: len(part)] = torch.as_tensor(part)
    if _place:
        distributed.gather(padded)
        return part
    whole = padded.new_empty(_size, *padded.shape)
    distributed.gather(padded, list(whole))
    return whole.flatten(0, 1)[:rows].numpy()


def align(model: nn.Module) -> None:
    """Start from the first process's weights."""
    for parameter in model.parameters():
        firsts(parameter.data)


def average_gradients(model: nn.Module) -> None:
    """In one message, which is what costs with networks this small."""
    if _size == 1:
        return
    gradients = [parameter.grad for parameter in model.parameters() if parameter.grad is not None]
    total = torch.cat([gradient.flatten() for gradient in gradients])
    distributed.all_reduce(total)
    for gradient, part in zip(gradients, (total / _size).split([g.numel() for g in gradients]), strict=True):
        gradient.copy_(part.view_as(gradient))
