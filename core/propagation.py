"""One hop: how a node's own state meets its neighbors' messages."""

from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field


class Propagation(BaseModel, frozen=True):
    kind: Literal["blend", "head"] = "blend"
    """`blend` is the function below; `head` is the bundle's combine.onnx."""
    gamma: float = Field(1.0, ge=0, le=1)
    labels: Literal["ignore", "replace", "append"] = "ignore"
    """What a confirmed label does to its node's message: see `with_labels`."""


def mix(own: np.ndarray, mean: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    """`share` is the part that the node itself has: a number, or [nodes, 1]."""
    return share * own + (1.0 - share) * mean


def blend(own: np.ndarray, mean: np.ndarray, degree: np.ndarray, gamma: float) -> np.ndarray:
    """`gamma * own + (1 - gamma) * mean`, or `own` where the degree is 0.

    `own` and `mean` are [nodes, classes], and `degree` is [nodes].
    """
    return mix(own, mean, np.where(degree, gamma, 1.0)[:, None])


def neighbor_mean(adjacency: Any, messages: np.ndarray) -> np.ndarray:
    """The weighted mean message for each row of a SciPy sparse array; zeros for an empty row."""
    total = np.asarray(adjacency.sum(axis=1)).reshape(-1, 1)
    return (adjacency @ messages) / np.where(total > 0, total, 1)


def with_labels(messages: np.ndarray, labels: np.ndarray, classes: int, mode: str) -> np.ndarray:
    """Messages as they are cached. A one-hot label replaces one, or is appended (zeros where it is -1)."""
    if mode == "ignore":
        return messages
    one_hot = (labels[:, None] == np.arange(classes)).astype(np.float32)
    if mode == "append":
        return np.hstack([messages, one_hot])
    return np.where(labels[:, None] >= 0, one_hot, messages)
