"""How good the answers for some graphs are."""

import numpy as np

from ..report.figures import METRICS, measure

ERRORS = {"rmse": "RMSE", "mae": "MAE", "r2": "R²"}


def figures_of(answers: np.ndarray, labels: np.ndarray, positive: int | None = None) -> dict[str, float]:
    """Those of `METRICS` that apply to probabilities, or `ERRORS` for a column of values."""
    if answers.shape[1] > 1:
        found = {metric: measure(metric, answers, labels.astype(int), positive) for metric in METRICS}
        return {metric: value for metric, value in found.items() if value is not None}
    gaps = answers[:, 0] - labels
    figures = {"rmse": float(np.sqrt(np.mean(gaps**2))), "mae": float(np.abs(gaps).mean())}
    return figures | ({"r2": float(1 - np.mean(gaps**2) / labels.var())} if labels.var() else {})
