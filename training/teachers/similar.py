"""Each node's most and least similar nodes by the cosine of their features."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize
from torch import Tensor

from ..sparse import Sparse, features_of
from ..view import View, normalize_symmetric

_PAIRS_EACH_WAY = 5
_CANDIDATES = 1 << 15
"""In a larger graph, nodes are compared with a sample of this many, so that time grows linearly."""
_CHUNK = 256


@dataclass(frozen=True)
class Similar:
    operator: Sparse
    """The k-nearest-neighbor graph, symmetrically normalised. A node of zero features has no edge in it."""
    pairs: np.ndarray
    """[P, 2]: each node with its five most and five least similar nodes."""
    cosines: Tensor
    """[P]"""


def similar_nodes(view: View, k: int) -> Similar:
    unit = features_of(normalize(view.x), view.device)  # pyright: ignore[reportArgumentType]
    unit = unit.float() if isinstance(unit, Tensor) else unit
    rng = np.random.default_rng(0)
    candidates = rng.permutation(view.size)[
        :_CANDIDATES
    ]  # shuffled, so that ties favour no part of the graph
    pool, numbers = unit[candidates], torch.as_tensor(candidates, device=view.device)
    k = min(k, len(candidates) - 1)
    few = min(_PAIRS_EACH_WAY, k)
    found = []
    for rows in np.array_split(np.arange(view.size), -(-view.size // _CHUNK)):
        chunk = unit[rows].to_dense()
        cosines = chunk @ pool.T if isinstance(pool, Tensor) else (pool @ chunk.T).T.contiguous()
        itself = torch.as_tensor(rows, device=view.device)[:, None] == numbers
        far = cosines.masked_fill_(itself, 2).topk(few, largest=False)
        near = cosines.masked_fill_(itself, -2).topk(k)
        found.append((torch.cat([far.values, near.values], 1), torch.cat([far.indices, near.indices], 1)))
    cosines, places = (torch.cat(part) for part in zip(*found, strict=True))
    others = numbers[places]
    nodes = torch.arange(view.size, device=view.device)[:, None].expand_as(others)

    linked = cosines[:, few:] > 0
    ends = tuple(part[:, few:][linked].cpu().numpy() for part in (nodes, others))
    graph = csr_array((np.ones(len(ends[0]), np.float32), ends), shape=(view.size, view.size))
    return Similar(
        Sparse(normalize_symmetric(csr_array(graph.maximum(graph.T))), view.device),
        torch.stack([nodes[:, : 2 * few].flatten(), others[:, : 2 * few].flatten()], 1).cpu().numpy(),
        cosines[:, : 2 * few].flatten(),
    )
