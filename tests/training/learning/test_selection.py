import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score
from tasks import path

from onehop.core.errors import InputError
from onehop.training.gamma import USUAL_GAMMA, ValidationHop
from onehop.training.graph import adjacency_of
from onehop.training.loop import Schedule, fit
from onehop.training.scoring import accuracy_and_f1, class_weights, selection_score
from onehop.training.task import Task


def fitted(scores, **schedule):
    """A weight that falls by 1 each epoch, judged by these scores."""
    model, scores = torch.nn.Linear(1, 1, bias=False), iter(scores)
    model.weight.data.zero_()
    schedule = Schedule(learning_rate=1, weight_decay=0, **schedule)
    result = fit(model, lambda: [model.weight.sum()], lambda: next(scores), schedule, "title")
    return result, model.weight.item()


def test_training_stops_when_patience_runs_out_and_keeps_the_best_checkpoint():
    result, weight = fitted([0.1, 0.5, 0.2, 0.5, 0.4, 0.9], patience=3)
    assert (result.score, result.epochs, weight) == (0.5, 5, pytest.approx(-2))


def test_training_that_gives_only_nan_is_an_error():
    with pytest.raises(InputError, match="finite"):
        fitted([np.nan] * 3, patience=3)


def test_class_weights_are_one_on_a_balanced_split_and_mild_otherwise():
    assert class_weights(np.array([0, 1, 2] * 20), 3).tolist() == [1, 1, 1]
    common, rare = class_weights(np.array([0] * 100 + [1]), 2)
    assert rare / common == pytest.approx(10)


def test_macro_f1_is_scikit_learns():
    predicted, labels = np.random.default_rng(0).integers(4, size=(2, 50))
    assert accuracy_and_f1(predicted, labels)[1] == pytest.approx(
        f1_score(labels, predicted, average="macro")
    )


def test_finding_a_rare_class_beats_a_more_accurate_majority_vote():
    labels = np.array([1] * 2 + [0] * 198)
    finds, majority = np.eye(2)[[1] * 6 + [0] * 194], np.eye(2)[[0] * 200]
    assert selection_score(finds, labels) > selection_score(majority, labels)


def chosen_gamma(right_alone, right_neighbor):
    """100 validation nodes, each with one neighbor. The first so many of each kind answer correctly."""
    labels = np.tile([0, 1], 101)
    adjacency = adjacency_of(np.arange(100), np.arange(100, 200), None, 202, False)
    task = Task(np.ones((202, 1), np.float32), adjacency, labels, np.array([200, 201]), np.arange(100))
    right = np.append(np.arange(100) < right_alone, np.arange(100) < right_neighbor)
    return ValidationHop(task).choose_gamma(np.eye(2)[np.where(right, labels[:200], 1 - labels[:200])])


def test_a_small_lead_does_not_move_gamma_from_the_usual_value():
    assert chosen_gamma(90, 88) == USUAL_GAMMA


def test_gamma_is_one_if_neighbors_know_little():
    assert chosen_gamma(90, 50) == 1


def test_hidden_validation_nodes_get_their_edges_back_only_to_be_scored():
    hidden = np.array([False, True, False, True])
    task = Task(
        np.eye(4, dtype=np.float32), path(4), np.array([0, 1, 1, 7]), np.array([0, 2]), np.array([1]), hidden
    )
    assert (task.fitting.size, task.fitting.adjacency.nnz, task.classes) == (2, 0, 2)
    assert task.nodes[task.checking.adjacency[task.validation].indices].tolist() == [0, 2]
    assert 3 not in task.nodes


@pytest.mark.parametrize(("train", "validation"), [([0], []), ([1], [0]), ([0], [2])])
def test_a_split_that_cannot_be_learned_from_is_refused(train, validation):
    indices = np.array(train, int), np.array(validation, int)
    with pytest.raises(InputError):
        Task(np.eye(3, dtype=np.float32), path(3), np.array([0, 1, -1]), *indices, np.arange(3) == 1)
