import numpy as np
import pytest

from onehop.training.report import Answers
from onehop.training.report.verdict import headline_metric, verdict_of

LABELS = np.arange(300) % 3


def right(share):
    probabilities = np.eye(3)[np.where(np.arange(300) < 300 * share, LABELS, (LABELS + 1) % 3)]
    return Answers(probabilities, probabilities)


@pytest.mark.parametrize(
    ("served", "teacher", "opening", "ending"),
    [
        (0.9, 0.9, "The graph helps:", "70.0% for boosted trees, the best without the graph."),
        (0.703, 0.7, "The graph did not clearly help:", "without the graph."),
        (0.6, 0.7, "The graph did not help:", "without the graph."),
        (0.7, 0.9, "The graph did not help this model:", "the teacher did better, with 90.0%."),
    ],
)
def test_the_verdict_follows_the_figures(served, teacher, opening, ending):
    shares = {"majority": 0.3, "mlp": 0.6, "trees": 0.7, "teacher": teacher, "served": served}
    verdict = verdict_of(
        {model: right(share) for model, share in shares.items()}, LABELS, "accuracy", None, True
    )
    assert verdict.startswith(opening)
    assert verdict.endswith(ending)


@pytest.mark.parametrize(
    ("shares", "metric"),
    [
        ([0.4, 0.6], "roc_auc"),
        ([0.99, 0.01], "pr_auc"),
        ([0.3, 0.3, 0.4], "accuracy"),
        ([0.9, 0.09, 0.01], "macro_f1"),
    ],
)
def test_a_rare_class_changes_the_metric(shares, metric):
    assert headline_metric(np.array(shares), np.arange(len(shares))) == metric
