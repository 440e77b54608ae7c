"""How much to believe a teacher's logits, going by the log loss on validation nodes."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax
from torch import Tensor

from ..task import Task

_DOUBT = 0.15
"""The standard deviation of a share around the one expected."""


def likeliest_scale(logits: Tensor, task: Task) -> float:
    """The factor that calibrates the validation nodes' logits."""
    loss, values = _LogLoss(task), logits.cpu().double().numpy()
    best = minimize_scalar(lambda log: loss(np.exp(log) * values)[0], bounds=(-4, 4), options={"xatol": 0.01})
    return float(np.exp(best.x))  # pyright: ignore[reportAttributeAccessIssue]


def likeliest_shares(logits: Tensor, expected: np.ndarray, task: Task) -> np.ndarray:
    """Weights, none negative, for a sum of calibrated `logits` [teachers, validation nodes, classes].

    They stay near `expected` while there are few validation nodes to say otherwise.
    """
    loss, values = _LogLoss(task), logits.cpu().double().numpy()

    def cost(shares: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = loss(np.tensordot(shares, values, 1))
        surprise = (shares - expected) / _DOUBT
        return value + float(surprise @ surprise) / 2, np.tensordot(values, slope) + surprise / _DOUBT

    return minimize(cost, expected, jac=True, bounds=[(0, None)] * len(expected)).x


class _LogLoss:
    """Summed with the class weights. As in Platt's scaling, no label is quite certain, or a teacher that is
    right on every node would be believed without limit."""

    def __init__(self, task: Task) -> None:
        labels = task.validation_labels
        doubt = 1 / (len(labels) + 2)
        self.targets = (1 - doubt) * (labels[:, None] == np.arange(task.classes)) + doubt / task.classes
        self.weights = task.class_weights.cpu().numpy()[labels, None]

    def __call__(self, logits: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient."""
        logs = log_softmax(logits, axis=1)
        return -float(np.sum(self.weights * self.targets * logs)), self.weights * (
            np.exp(logs) - self.targets
        )
