"""Where a blended answer came from."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .adjacency import shares_of
from .propagation import mix

NAMED_NEIGHBORS = 5


def explain(
    own: np.ndarray,
    messages: np.ndarray,
    weights: np.ndarray | None,
    gamma: float,
    name_of: Callable[[int], str],
) -> dict[str, Any]:
    """The winning class's blended probability, and the parts that add up to it."""
    if not len(messages):
        return {"blend": float(own.max()), "own": float(own.max()), "neighbors": [], "other_neighbors": 0.0}
    shares = shares_of(len(messages), weights)
    blended = mix(own, shares.dot(messages), gamma)
    label = blended.argmax()
    parts = (1 - gamma) * shares.astype(float) * messages[:, label]
    order = np.argsort(-parts, kind="stable")
    return {
        "blend": float(blended[label]),
        "own": gamma * float(own[label]),
        "neighbors": [
            {"id": name_of(at), "share": float(parts[at])} for at in order[:NAMED_NEIGHBORS].tolist()
        ],
        "other_neighbors": float(parts[order[NAMED_NEIGHBORS:]].sum()),
    }
