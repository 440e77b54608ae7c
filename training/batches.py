"""Mini-batches of nodes, and samples of their edges. Under torchrun each process gets a share of a batch."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from . import ranks
from .task import Task

_CHUNK = 8192


def shuffled_batches(count: int, size: int) -> Iterator[np.ndarray]:
    """Endless shuffled passes over range(count), in batches of nearly equal size."""
    while True:
        order = ranks.firsts(torch.randperm(count)).numpy()
        yield from map(ranks.share, np.array_split(order, -(-count // size)))


def steps_for(count: int, size: int, task: Task) -> int:
    """In an epoch. On a large graph that is part of a pass, or early stopping would come far too late."""
    return min(-(-count // size), max(16, len(task.validation) // 128))


def in_chunks(answer: Callable[[np.ndarray], tuple[Tensor, Tensor]], count: int) -> tuple[Tensor, Tensor]:
    """`answer(range(count))`, without holding its inner layers for all the rows at once."""
    first, second = (part.new_empty(count, part.shape[1]) for part in answer(np.arange(1)))
    for start in range(0, count, _CHUNK):
        stop = min(start + _CHUNK, count)
        first[start:stop], second[start:stop] = answer(np.arange(start, stop))
    return first, second


def sampled_edges(adjacency: csr_array, rows: np.ndarray, most: int) -> csr_array:
    """`adjacency[rows]`, with a longer row cut to `most` entries: a random one of each of as many stretches.

    It takes no longer for a hub than for any other node.
    """
    starts = adjacency.indptr[rows]
    degrees = adjacency.indptr[rows + 1] - starts
    counts = np.minimum(degrees, most)
    indptr = np.append(0, np.cumsum(counts))
    start, degree, count = (np.repeat(part, counts).astype(np.int64) for part in (starts, degrees, counts))
    turn = np.arange(indptr[-1]) - np.repeat(indptr[:-1], counts)
    low, high = turn * degree // count, (turn + 1) * degree // count
    places = start + low + torch.randint(1 << 40, (len(turn),)).numpy() % (high - low)
    entries = adjacency.data[places], adjacency.indices[places], indptr
    return csr_array(entries, shape=(len(rows), len(adjacency.indptr) - 1))
