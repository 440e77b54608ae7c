"""Calibrated probabilities and conformal prediction sets, applied after propagation."""

import math

import numpy as np
from pydantic import BaseModel, Field


class Calibrator(BaseModel, frozen=True):
    temperature: float = Field(ge=0.02)
    scores: list[float]
    """The tempered probability of each calibration node's true class, ascending."""

    def threshold(self, coverage: float) -> float:
        """Classes at least this probable form a set that holds the truth with probability `coverage`.

        With too few calibration nodes for so high a coverage this is 0, and the set is every class.
        """
        rank = math.floor((1 - coverage) * (len(self.scores) + 1) + 1e-9)
        return self.scores[min(rank, len(self.scores)) - 1] if rank and self.scores else 0.0


class Calibration(BaseModel, frozen=True):
    with_neighbors: Calibrator
    alone: Calibrator

    def temperature(self, neighbors: int, gamma: float, fitted_gamma: float) -> float:
        """With neighbors, it nears a lone node's as a request's gamma nears 1."""
        if not neighbors:
            return self.alone.temperature
        toward_alone = (gamma - fitted_gamma) / (1 - fitted_gamma) if gamma > fitted_gamma else 0.0
        start = self.with_neighbors.temperature
        return start + toward_alone * (self.alone.temperature - start)


def temper(probabilities: np.ndarray, temperature: float | np.ndarray) -> np.ndarray:
    """softmax(log p / temperature) in float32. `temperature` is a number or [nodes]."""
    from .compiled.hop import temper_rows  # Reading a manifest need not load Numba.

    tempered = np.array(probabilities, np.float32, order="C")
    temper_rows(tempered, np.full(len(tempered), temperature, np.float64))
    return tempered
