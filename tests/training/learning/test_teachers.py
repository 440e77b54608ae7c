from dataclasses import replace
from math import log

import numpy as np
import pytest
import torch
from communities import communities
from tasks import path, task_of

from onehop.training.distill import train_teacher
from onehop.training.teachers import TEACHERS
from onehop.training.teachers.baselines import Appnp, Arma, Gcn2, JkNet
from onehop.training.teachers.rrgnn import Rrgnn
from onehop.training.view import View

GRAPH = communities()
ALL = TEACHERS | {"appnp": Appnp(), "gcnii": Gcn2(), "jknet": JkNet(), "arma": Arma()}
X = np.random.default_rng(0).random((3, 6), np.float32)
CPU = torch.device("cpu")


def logits(settings, x, adjacency):
    torch.manual_seed(0)
    return settings.network(6, 3).eval()(View(x, adjacency, CPU))[1].detach().numpy()


@pytest.mark.parametrize("name", ALL)
def test_a_teacher_learns_more_than_the_features_tell(name):
    task, test = task_of(GRAPH)
    answers = train_teacher(task, replace(ALL[name], epochs=40)).probabilities(GRAPH.x, GRAPH.adjacency)
    best_without_edges = (GRAPH.x[test, :3].argmax(1) == GRAPH.labels[test]).mean()
    assert (answers[test].argmax(1) == GRAPH.labels[test]).mean() > best_without_edges + 0.03


@pytest.mark.parametrize("name", ALL)
def test_gradients_reach_every_parameter_of_a_teacher(name):
    torch.manual_seed(0)
    view, network = task_of(GRAPH)[0].fitting, ALL[name].network(6, 3)
    embedding, output = network(view)
    (output.square().sum() + ALL[name].penalty(network, view, embedding)).backward()
    assert [key for key, p in network.named_parameters() if p.grad is None or not p.grad.any()] == []


@pytest.mark.parametrize("name", ["sage", "gcn", "gat"])
def test_messages_run_with_the_edges(name):
    adjacency, settings = path(3, directed=True), TEACHERS[name]
    before = logits(settings, X, adjacency)
    for changed, reached in ((0, [True, True, True]), (2, [False, False, True])):
        after = logits(settings, X + np.eye(3, dtype=np.float32)[:, [changed]], adjacency)
        assert (after != before).any(1).tolist() == reached


@pytest.mark.parametrize("name", TEACHERS)
def test_weights_count_but_their_unit_does_not(name):
    even, uneven, scaled = (logits(TEACHERS[name], X, path(3, w)) for w in ([1, 1], [1, 9], [1e3, 9e3]))
    np.testing.assert_allclose(uneven, scaled, atol=1e-5)
    assert np.abs(uneven - even).max() > 1e-3


def test_a_teacher_that_consistency_ruins_gives_way_to_a_plain_one():
    task, test = task_of(GRAPH, train=0.05)
    teacher = train_teacher(task, replace(TEACHERS["sage"], consistency=1e4, prior=30, epochs=40))
    assert teacher.settings.consistency == 0
    assert (teacher.probabilities(GRAPH.x, GRAPH.adjacency).argmax(1) == GRAPH.labels)[test].mean() > 0.8


def test_sage_counts_the_node_twice():
    operator = TEACHERS["sage"].operator(View(X, path(3), CPU)).matrix.toarray()
    np.testing.assert_allclose(operator, [[2 / 3, 1 / 3, 0], [1 / 4, 1 / 2, 1 / 4], [0, 1 / 3, 2 / 3]])


def test_rrgnn_equals_its_equations_on_dense_matrices():
    settings, view = Rrgnn(layers=3, width=5, nearest=3), task_of(GRAPH)[0].fitting
    network = settings.network(6, 3).eval()
    a, knn, x = view.symmetric.to_dense(), settings.similar(view).operator.to_dense(), view.features

    def layer(m, r):
        gates = r @ network.layers[m].gates.weight + network.layers[m].gate_bias
        s = gates[:, [1]].sigmoid()
        return (s * a + (1 - s) * knn + 0.1 * gates[:, 2].diag()) @ r @ network.layers[m].transform.weight

    h = layer(0, (1 + (x @ network.layers[0].gates.weight[:, [0]]).sigmoid()) * x).relu()
    h = layer(1, h).relu() + log(1 + 3 * 2 / 3) * (a @ x @ network.branches[0].weight).relu()
    torch.testing.assert_close(network(view)[1], layer(2, h), atol=1e-4, rtol=1e-4)
