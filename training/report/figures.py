"""The figures for one model on one group of test nodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import (
    average_precision_score,
    precision_recall_curve,
    precision_recall_fscore_support,
    roc_auc_score,
)

from ...core.calibration import Calibration
from ..scoring import accuracy_and_f1

METRICS = {"accuracy": "accuracy", "macro_f1": "macro-F1", "roc_auc": "ROC-AUC", "pr_auc": "PR-AUC"}
COVERAGE = 0.9
_DEGREES = {"0": 0, "1": 1, "2-3": 2, "4-7": 4, "8-15": 8, "16-63": 16, "64+": 64}
_BINS = 10


@dataclass(frozen=True)
class Figures:
    overall: dict[str, float]
    """`nodes`, and those of `METRICS` that apply."""
    by_class: dict[str, dict[str, float]]
    by_degree: dict[str, dict[str, float]]


@dataclass(frozen=True)
class Reliability:
    ece: float
    """Expected calibration error: the mean gap between confidence and accuracy, over ten equal ranges."""
    bins: list[dict[str, float]]
    coverage: float | None
    """How often the 90% prediction set held the true class."""
    set_size: float | None


def measure(metric: str, probabilities: np.ndarray, labels: np.ndarray, positive: int | None) -> float | None:
    """None where a metric doesn't apply. `positive` is the rarer of two classes, and None for more."""
    if metric in ("accuracy", "macro_f1"):
        return accuracy_and_f1(probabilities.argmax(1), labels)[metric == "macro_f1"]
    if positive is None or labels.min() == labels.max():
        return None
    score = roc_auc_score if metric == "roc_auc" else average_precision_score
    return float(score(labels == positive, probabilities[:, positive]))


def figures_of(
    probabilities: np.ndarray,
    labels: np.ndarray,
    degrees: np.ndarray,
    classes: list[str],
    positive: int | None,
) -> Figures:
    def overall(rows: np.ndarray | slice) -> dict[str, float]:
        values = {metric: measure(metric, probabilities[rows], labels[rows], positive) for metric in METRICS}
        return {"nodes": len(labels[rows])} | {
            key: value for key, value in values.items() if value is not None
        }

    present = np.unique(labels)
    table: Any = precision_recall_fscore_support(
        labels,
        probabilities.argmax(1),
        labels=present,
        zero_division=0,  # pyright: ignore[reportArgumentType]
    )
    by_class = {
        classes[label]: {
            "nodes": int(nodes),
            "precision": float(precision),
            "recall": float(recall),
            "f1": float(f1),
        }
        for label, precision, recall, f1, nodes in zip(present, *table, strict=True)
    }
    ranges = np.searchsorted(list(_DEGREES.values()), degrees, side="right") - 1
    by_degree = {name: overall(ranges == at) for at, name in enumerate(_DEGREES) if at in ranges}
    return Figures(overall(slice(None)), by_class, by_degree)


def reliability_of(
    probabilities: np.ndarray, labels: np.ndarray, degrees: np.ndarray, calibration: Calibration | None
) -> Reliability:
    confidence, right = probabilities.max(1), probabilities.argmax(1) == labels
    ranges = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    bins = [
        {
            "nodes": int(rows.sum()),
            "confidence": float(confidence[rows].mean()),
            "accuracy": float(right[rows].mean()),
        }
        for rows in (ranges == at for at in np.unique(ranges))
    ]
    ece = sum(part["nodes"] * abs(part["confidence"] - part["accuracy"]) for part in bins) / len(labels)
    if calibration is None:
        return Reliability(ece, bins, None, None)
    least = np.where(
        degrees, calibration.with_neighbors.threshold(COVERAGE), calibration.alone.threshold(COVERAGE)
    )
    sets = probabilities >= least[:, None]
    return Reliability(
        ece, bins, float(sets[np.arange(len(labels)), labels].mean()), float(sets.sum(1).mean())
    )


def precision_by_recall(probabilities: np.ndarray, labels: np.ndarray, positive: int) -> list[float]:
    """The best precision at a recall of at least 5%, 10%, ..., 100%."""
    precision, recall, _ = precision_recall_curve(labels == positive, probabilities[:, positive])
    return [float(precision[recall >= step / 20].max()) for step in range(1, 21)]
