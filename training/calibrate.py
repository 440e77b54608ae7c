"""Fitting the temperatures and conformal scores that a bundle applies after propagation."""

import numpy as np
from scipy.optimize import minimize_scalar

from ..core.calibration import Calibration, Calibrator, temper
from .served import Served
from .split import Split

_TEMPERATURES = (0.05, 50)
_MOST_SCORES = 4000


def calibrate(served: Served, split: Split, labels: np.ndarray) -> Calibration:
    """From the calibration nodes, which chose nothing else.

    A student remembers what the teacher said of the nodes it saw, so even without their edges they are
    easier than new nodes. The case of no neighbors is therefore fitted on the hidden ones.
    """
    rows = split.calibration
    hidden = np.intersect1d(rows, split.hidden)
    new = hidden if len(hidden) else rows
    alone = fit_calibrator(served.alone(new), labels[new])
    linked = rows[served.degrees[rows] > 0]
    with_neighbors = fit_calibrator(served.linked(linked), labels[linked]) if len(linked) else alone
    return Calibration(with_neighbors=with_neighbors, alone=alone)


def fit_calibrator(probabilities: np.ndarray, labels: np.ndarray) -> Calibrator:
    """The likeliest temperature, under a prior that stops a few right answers from implying certainty."""

    def truths(temperature: float) -> np.ndarray:
        return temper(probabilities, temperature)[np.arange(len(labels)), labels]

    def loss(log_temperature: float) -> float:
        return log_temperature**2 - np.log(np.maximum(truths(np.exp(log_temperature)), 1e-12)).sum()

    temperature = float(np.exp(minimize_scalar(loss, bounds=np.log(_TEMPERATURES)).x))  # pyright: ignore
    scores = np.sort(truths(temperature))
    # Every k-th score keeps the manifest small, and each quantile at or below where it was.
    step = len(scores) // _MOST_SCORES + 1
    return Calibrator(temperature=temperature, scores=scores[::step].tolist())
