"""The splits that the papers evaluate on."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components


@dataclass(frozen=True)
class Split:
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    """Node indices, like `train` and `validation`. Hidden test nodes are among them."""
    hidden: np.ndarray
    """bool [nodes]: test nodes that training never sees."""


def largest_component(adjacency: csr_array) -> np.ndarray:
    """The sorted indices of the largest connected component, which the distillation papers keep."""
    _, component = connected_components(adjacency, directed=False)
    return np.flatnonzero(component == np.bincount(component).argmax())


def distillation_split(labels: np.ndarray, seed: int, hidden_share: float = 0.0) -> Split:
    """20 training and 30 validation nodes a class; the other labelled nodes test.

    The inductive protocol hides 0.2 of the test nodes, and is otherwise the same split. A class of fewer
    than 60 nodes gives a third of them to training and half to validation.
    """
    return _split(labels, seed, hidden_share, (1 / 3, 1 / 2), (20, 30))


def supervised_split(labels: np.ndarray, seed: int) -> Split:
    """60% of each class trains, 20% validates and 20% tests."""
    return _split(labels, seed, 0.0, (0.6, 0.2), (len(labels), len(labels)))


def planetoid_like_split(labels: np.ndarray, seed: int) -> Split:
    """For a graph with no public split: 20 training nodes a class, up to 500 validating and 1,000 testing."""
    split = distillation_split(labels, seed)
    others = np.random.default_rng(seed).permutation(np.concatenate([split.validation, split.test]))
    validation, test = np.split(others[:1500], [min(500, len(others) // 3)])
    return Split(split.train, np.sort(validation), np.sort(test), split.hidden)


def _split(
    labels: np.ndarray, seed: int, hidden_share: float, shares: tuple[float, float], most: tuple[int, int]
) -> Split:
    rng = np.random.default_rng(seed)
    parts = []
    for label in np.unique(labels[labels >= 0]):
        members = rng.permutation(np.flatnonzero(labels == label))
        sizes = np.minimum(np.maximum(np.round(np.multiply(shares, len(members))), (1, 0)), most)
        parts.append(np.split(members, sizes.astype(int).cumsum()))
    train, validation, test = (np.sort(np.concatenate(part)) for part in zip(*parts, strict=True))
    hidden = np.zeros(len(labels), bool)
    hidden[rng.choice(test, round(hidden_share * len(test)), replace=False)] = True
    return Split(train, validation, test, hidden)
