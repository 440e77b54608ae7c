"""How checkpoints and settings are compared on validation nodes."""

import numpy as np


def class_weights(labels: np.ndarray, classes: int) -> np.ndarray:
    """float32 [classes]: 1 / sqrt(count), averaging 1 over the nodes, so all 1 on a balanced split.

    Full inverse weights would trade much precision for a rare class's recall.
    """
    counts = np.bincount(labels, minlength=classes)
    weights = np.where(counts > 0, counts, counts.max()) ** -0.5
    return (weights / weights[labels].mean()).astype(np.float32)


def accuracy_and_f1(predicted: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Accuracy, and macro-F1 over the classes in `labels`. scikit-learn's checks cost more than an epoch."""
    support = np.bincount(labels)
    classes = len(support)
    hits = np.bincount(labels[predicted == labels], minlength=classes)
    claimed = np.bincount(predicted, minlength=classes)[:classes]
    present = support > 0
    return float(hits.sum() / len(labels)), float(np.mean(2 * hits[present] / (support + claimed)[present]))


def selection_score(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """Higher is better: the mean of accuracy and macro-F1, which always predicting the majority can't win.

    A little of the class-balanced Brier score breaks ties, and shows progress before any answer changes.
    """
    accuracy, f1 = accuracy_and_f1(probabilities.argmax(1), labels)
    errors = np.square(probabilities).sum(1) - 2 * probabilities[np.arange(len(labels)), labels] + 1
    brier = np.average(errors, weights=1 / np.bincount(labels)[labels])
    return (accuracy + f1) / 2 - 0.05 * float(brier)


def soft_score(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The selection score, steadied by the log loss, which moves smoothly and rewards a good ranking too."""
    truths = np.maximum(probabilities[np.arange(len(labels)), labels], 1e-3)
    weights = np.bincount(labels)[labels] ** -0.5
    return selection_score(probabilities, labels) + 0.5 * float(np.average(np.log(truths), weights=weights))
