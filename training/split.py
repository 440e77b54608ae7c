"""Which labels train, choose, calibrate and test, and which nodes training never sees."""

from dataclasses import dataclass, field, fields

import numpy as np

from ..core.errors import InputError, brief
from .graph import Graph, Role

_VALIDATION, _TEST, _CALIBRATION = 0.125, 0.25, 0.125
_HIDDEN = (1 / 3, 1 / 2, 1 / 3)
"""Of the validation, calibration and test nodes."""


def _none() -> np.ndarray:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class Split:
    """Row numbers. The first four are disjoint, and labelled.

    `hidden` nodes are kept from training together with their edges; they may be any but `train` nodes.
    """

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    calibration: np.ndarray = field(default_factory=_none)
    hidden: np.ndarray = field(default_factory=_none)

    def sizes(self) -> dict[str, int]:
        return {part.name: len(getattr(self, part.name)) for part in fields(self)}

    def check(self, labels: np.ndarray) -> None:
        for name in self.sizes():
            rows = getattr(self, name)
            if not (isinstance(rows, np.ndarray) and rows.ndim == 1 and rows.dtype.kind in "iu"):
                raise InputError(f"split.{name}: found {brief(rows)}, expected an array of row numbers")
            if ((rows < 0) | (rows >= len(labels))).any():
                raise InputError(f"split.{name}: expected row numbers from 0 to {len(labels) - 1}")
        used = np.concatenate([self.train, self.validation, self.calibration, self.test])
        if len(np.unique(used)) < len(used) or (labels[used] < 0).any():
            raise InputError("split: expected labelled nodes only, and none of them in two parts")
        if np.isin(self.train, self.hidden).any():
            raise InputError("split: a training node cannot be hidden")
        if len(np.unique(labels[self.train])) < 2:
            raise InputError("the training nodes hold fewer than two classes, so there is nothing to learn")
        if not len(np.setdiff1d(self.validation, self.hidden)) or not len(self.test):
            raise InputError(
                f"found {len(used)} labelled nodes, too few to hold any out for validation and testing: "
                "label at least 3 nodes of a class, and 20 or more of each for a useful model"
            )


def make_split(graph: Graph, seed: int, calibrate: bool) -> Split:
    """Stratified, and inside the user's roles if there are any. Parts that they left out come from training.

    Without `calibrate` the calibration nodes stay where they came from, and the test nodes are the same.
    """
    rng, labels = np.random.default_rng(seed), graph.labels
    roles = np.full(len(labels), Role.TRAIN) if graph.roles is None else graph.roles
    train, validation, test = (
        np.flatnonzero((roles == role) & (labels >= 0)) for role in (Role.TRAIN, Role.VALIDATION, Role.TEST)
    )
    counts = np.bincount(labels[train], minlength=len(graph.classes))
    own_validation = len(validation) > 0
    if not own_validation:
        validation, train = _take(train, labels, _wanted(counts, _VALIDATION, 2), rng)
    if not len(test):
        test, train = _take(train, labels, _wanted(counts, _TEST, 3), rng)
    calibration = _none()
    if calibrate and own_validation:
        calibration, validation = _take(validation, labels, _share(labels[validation], 0.5), rng)
    elif calibrate:
        calibration, train = _take(train, labels, _wanted(counts, _CALIBRATION, 5), rng)
    # Each part has a generator of its own, so that no part's labels sway which of another's are hidden.
    hidden = [
        np.random.default_rng([seed, index]).permutation(rows)[: int(len(rows) * _HIDDEN[index])]
        for index, rows in enumerate((validation, calibration, test))
    ]
    return Split(train, validation, test, calibration, np.sort(np.concatenate(hidden)))


def _wanted(counts: np.ndarray, share: float, smallest: int) -> np.ndarray:
    """A share of each class, and at least one node of a class with `smallest` nodes or more.

    The share shrinks where labels are so few that training needs them, or so many that the figures don't.
    """
    scarce = np.interp(counts.sum(), [500, 2000], [0.7, 1])
    plenty = max(10_000 / max(counts.sum(), 1), 2000 / max(counts.min(), 1), 0.1)
    wanted = np.rint(counts * share * min(scarce, plenty))
    return np.where(counts >= smallest, np.maximum(1, wanted), 0).astype(np.int64)


def _share(labels: np.ndarray, share: float) -> np.ndarray:
    return (np.bincount(labels) * share).astype(np.int64)


def _take(
    rows: np.ndarray, labels: np.ndarray, wanted: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`wanted[c]` random rows of each class c, and the rest."""
    rows = rng.permutation(rows)
    rows = rows[np.argsort(labels[rows], kind="stable")]
    place = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    taken = place < wanted[labels[rows]]
    return np.sort(rows[taken]), np.sort(rows[~taken])
