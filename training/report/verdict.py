"""Whether the graph helped, in one sentence."""

from collections.abc import Callable

import numpy as np

from .contenders import Answers
from .figures import METRICS, measure

_NAMES = {
    "majority": "always answering the commonest class",
    "mlp": "a plain MLP",
    "trees": "boosted trees",
    "neighbor_trees": "boosted trees with neighbor means",
    "teacher": "the teacher",
}
_RESAMPLES = 100


def headline_metric(shares: np.ndarray, labels: np.ndarray) -> str:
    """One that a rare class can't hide in. `shares` are of the training labels, `labels` the test's."""
    skewed = shares.max() > 10 * shares.min()
    if len(shares) == 2 and labels.min() < labels.max():
        return "pr_auc" if skewed else "roc_auc"
    return "macro_f1" if skewed else "accuracy"


def clearly_leads(score: Callable[..., float], model: str, other: str, count: int) -> bool:
    """By over two standard errors, found by resampling the `count` test rows in `score(model, rows)`."""
    samples = np.random.default_rng(0).integers(count, size=(_RESAMPLES, min(count, 20_000)))
    spread = np.std([score(model, rows) - score(other, rows) for rows in samples])
    return bool(score(model) - score(other) > 2 * spread * np.sqrt(samples.shape[1] / count))


def verdict_of(
    answers: dict[str, Answers], labels: np.ndarray, metric: str, positive: int | None, has_features: bool
) -> str:
    def score(model: str, rows: np.ndarray | slice = slice(None)) -> float:
        return measure(metric, answers[model].linked[rows], labels[rows], positive) or 0.0

    def leads(model: str, other: str) -> bool:
        return clearly_leads(score, model, other, len(labels))

    served = f"on {len(labels):,} test nodes the served model's {METRICS[metric]} is {score('served'):.1%}"
    if has_features and "mlp" not in answers:
        return f"No baselines were trained to show whether the graph helps: {served}."
    # Without features, whatever the baselines learn from comes from the graph too.
    rival = max(("majority", "mlp", "trees") if has_features else ("majority",), key=score)
    comparison = f"{served}, against {score(rival):.1%} for {_NAMES[rival]}, the best without the graph"
    others = [model for model in _NAMES if model in answers and model != rival]
    best = max(others, key=score, default=None)
    better = best if best and leads(best, "served") and leads(best, rival) else None
    if leads("served", rival):
        opening = "The graph helps"
    elif better:
        opening = "The graph did not help this model"
    else:
        opening = (
            "The graph did not clearly help" if score("served") > score(rival) else "The graph did not help"
        )
    ending = f"; {_NAMES[better]} did better, with {score(better):.1%}" if better else ""
    return f"{opening}: {comparison}{ending}."
