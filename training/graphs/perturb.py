"""Damage to graphs, for measuring robustness: random flips, and the PRBCD attack (Geisler et al. 2021)."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...core.graphs.inputs import model_inputs
from ...core.graphs.whole import WholeGraph
from .methods import Model
from .views import Single

_STEPS, _BLOCK = 12, 2000


def flip_edges(graph: WholeGraph, share: float, rng: np.random.Generator) -> WholeGraph:
    """`share` of the edges' number in flips: half remove an edge, and half add one where there is room."""
    nodes, pairs = len(graph.x), graph.edges.T[graph.edges[0] < graph.edges[1]]
    count, every = round(share * len(pairs) / 2), nodes * (nodes - 1) // 2
    drawn = rng.choice(every, min(every, count + len(pairs)), replace=False)
    high = ((1 + np.sqrt(1 + 8 * drawn)) // 2).astype(np.int64)
    fresh = np.stack([drawn - high * (high - 1) // 2, high], 1)
    fresh = fresh[~np.isin(fresh @ (nodes, 1), pairs @ (nodes, 1))][:count]
    return WholeGraph.of(graph.x, np.concatenate([rng.permutation(pairs)[count:], fresh]))


def attack(model: Model, graph: WholeGraph, label: int, flips: int) -> WholeGraph:
    """The graph after at most `flips` changes, chosen by the model's own gradients. Features stay fixed."""
    with warnings.catch_warnings(action="ignore"):  # That `contrib` is experimental.
        from torch_geometric.contrib.nn import PRBCDAttack

    if not flips or len(graph.x) < 3:
        return graph
    device, victim = model.task.device, _Relaxed(model, graph)
    attacker = PRBCDAttack(
        victim,
        block_size=max(_BLOCK, 4 * flips),
        epochs=_STEPS,
        epochs_resampling=_STEPS * 2 // 3,
        loss="margin",
        lr=len(graph.x),
        log=False,
        max_final_samples=4,
    )
    edges, labels = torch.as_tensor(graph.edges, device=device), torch.tensor([label], device=device)
    attacked, _ = attacker.attack(victim.inputs["x"], edges, labels, flips)
    return WholeGraph.of(graph.x, attacked.T.cpu().numpy())


def single(model: Model, graph: WholeGraph) -> dict[str, Tensor]:
    """The graph's inputs, for a `Single`."""
    inputs = model_inputs(graph, model.schema)
    return {name: torch.as_tensor(values, device=model.task.device) for name, values in inputs.items()}


class _Relaxed(nn.Module):
    def __init__(self, model: Model, graph: WholeGraph) -> None:
        super().__init__()
        self.network, self.inputs = model.network, single(model, graph)

    def forward(self, x: Tensor, edges: Any, weights: Tensor | None = None) -> Tensor:
        weights = (x.new_ones(edges.shape[1]) if weights is None else weights)[:, None]
        degree = x.new_zeros(len(x), 1).index_add(0, edges[0], weights)
        inputs = self.inputs | {"target": edges[0], "source": edges[1], "degree": degree}
        return self.network(Single(inputs, weights)).scores
