"""Where an answer came from: parts of the winning class's probability, before calibration."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .adjacency import shares_of
from .propagation import mix

NAMED_NEIGHBORS = 5
_CHUNK = 4096

Head = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""(own, mean, degree) to probabilities, a row for each node."""
Parts = tuple[float, float, np.ndarray]
"""The whole, the node's own part, and each neighbor's."""


def blend_parts(own: np.ndarray, messages: np.ndarray, weights: np.ndarray | None, gamma: float) -> Parts:
    if not len(messages):
        return float(own.max()), float(own.max()), np.zeros(0)
    shares = shares_of(len(messages), weights)
    blended = mix(own, shares.dot(messages), gamma)
    label = blended.argmax()
    return float(blended[label]), gamma * float(own[label]), (1 - gamma) * shares * messages[:, label]


def head_parts(own: np.ndarray, messages: np.ndarray, weights: np.ndarray | None, head: Head) -> Parts:
    """The node's part is its answer with no neighbors; a neighbor's is what leaving it out would cost."""
    count = len(messages)
    weights = np.ones(count) if weights is None else weights.astype(np.float64)
    weighted = weights[:, None] * messages
    sums = np.vstack([weighted.sum(0), np.zeros(messages.shape[1]), _without_each(weighted)])
    totals = np.concatenate([[weights.sum(), 0], _without_each(weights)])
    means = (sums / np.where(totals > 0, totals, 1)[:, None]).astype(np.float32)
    degrees = np.array([count, 0, *[count - 1] * count])
    chunks = [slice(start, start + _CHUNK) for start in range(0, len(means), _CHUNK)]
    answers = np.vstack([head(np.tile(own, (len(means[at]), 1)), means[at], degrees[at]) for at in chunks])
    winning = answers[:, answers[0].argmax()]
    return float(winning[0]), float(winning[1]), winning[0] - winning[2:]


def explanation(parts: Parts, name_of: Callable[[int], str]) -> dict[str, Any]:
    whole, own, shares = parts
    named = np.argsort(-np.abs(shares), kind="stable")[:NAMED_NEIGHBORS].tolist()
    neighbors = [{"id": name_of(at), "share": float(shares[at])} for at in named]
    rest = whole - own - sum(neighbor["share"] for neighbor in neighbors)
    return {"blend": whole, "own": own, "neighbors": neighbors, "other_neighbors": round(rest, 7) + 0.0}


def _without_each(values: np.ndarray) -> np.ndarray:
    """The sum of the other rows. Subtracting from the total would lose light rows to a heavy one."""
    others = np.zeros_like(values)
    others[1:] += values[:-1].cumsum(0)
    others[:-1] += values[:0:-1].cumsum(0)[::-1]
    return others
