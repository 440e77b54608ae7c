from dataclasses import replace
from math import log

import numpy as np
import pytest
import torch
from communities import communities
from scipy.sparse import csr_array
from tasks import path, task_of
from torch.optim.optimizer import register_optimizer_step_pre_hook

from onehop.core.errors import InputError
from onehop.training.distill import distill, train_teacher
from onehop.training.graph import adjacency_of
from onehop.training.methods import METHODS
from onehop.training.methods.cpf import Cpf
from onehop.training.methods.dlpmmr import Dlpmmr
from onehop.training.methods.student import Objective, Student
from onehop.training.task import Task
from onehop.training.teachers import TEACHERS

GRAPH = communities()
SAGE = replace(TEACHERS["sage"], epochs=40)
ALL = METHODS | {
    "dlpmmr with everything": Dlpmmr(adversarial=0.05, contrast=1, input_dropout=0.1, detach_mixup=False),
    "cpf with free confidences": Cpf(inductive=False),
}


def answers(graph, method, epochs, seed=0, **options):
    task, test = task_of(graph, **options)
    distilled = distill(task, replace(ALL[method], epochs=epochs), replace(SAGE, epochs=epochs), seed)
    return distilled.probabilities(graph.x, graph.adjacency), test, distilled


@pytest.mark.parametrize("method", ALL)
def test_a_method_learns_and_gradients_reach_every_parameter(method):
    task, test = task_of(GRAPH)
    teacher, reached = train_teacher(task, SAGE), {}

    def note(optimizer, *_):
        for p in optimizer.param_groups[0]["params"]:
            reached[p] = reached.get(p, False) or (p.grad is not None and bool(p.grad.any()))

    with register_optimizer_step_pre_hook(note):
        distilled = distill(task, replace(ALL[method], epochs=30), teacher)
    assert set(reached.values()) == {True}
    found = distilled.probabilities(GRAPH.x, GRAPH.adjacency)
    np.testing.assert_allclose(found.sum(1), 1, atol=1e-5)
    assert (found[test].argmax(1) == GRAPH.labels[test]).mean() > 0.65


@pytest.mark.parametrize("method", ALL)
def test_the_seed_decides_the_student_and_hidden_nodes_and_test_labels_do_not(method):
    first, test, _ = answers(GRAPH, method, 1)
    hidden = ~np.isin(np.arange(300), task_of(GRAPH)[0].visible)
    x, labels = GRAPH.x + 5 * hidden[:, None].astype(np.float32), GRAPH.labels.copy()
    labels[test] = 0
    edges = GRAPH.adjacency.tocoo()
    kept = ~hidden[edges.row] & ~hidden[edges.col]
    adjacency = adjacency_of(edges.col[kept], edges.row[kept], None, 300, False)
    blind = answers(replace(GRAPH, x=x, labels=labels, adjacency=adjacency), method, 1)[2]
    # Gamma may differ, since hidden validation nodes help to choose it.
    blind = replace(blind, gamma=answers(GRAPH, method, 1)[2].gamma)
    np.testing.assert_array_equal(blind.probabilities(GRAPH.x, GRAPH.adjacency), first)
    assert (answers(GRAPH, method, 1, seed=1)[0] != first).any()


@pytest.mark.parametrize("method", ALL)
def test_sparse_features_and_a_graph_without_edges_give_finite_answers(method):
    x = csr_array(np.pad(GRAPH.x, ((0, 0), (0, 60))))
    graph = replace(GRAPH, x=x, adjacency=csr_array((300, 300), dtype=np.float32))
    assert np.isfinite(answers(graph, method, 2)[0]).all()


@pytest.mark.parametrize("method", ALL)
def test_the_unit_of_the_features_does_not_matter(method):
    tiny = answers(replace(GRAPH, x=GRAPH.x / 1024), method, 3)[0]
    np.testing.assert_allclose(tiny, answers(GRAPH, method, 3)[0], atol=1e-5)


def test_the_students_loss_is_the_weighted_sum_of_its_terms():
    # A student of zero weights answers (1/2, 1/2) everywhere: CE is ln 2, and mixup costs nothing.
    task = Task(np.eye(3, dtype=np.float32), path(3), np.array([0, 1, 0]), np.array([0, 1]), np.array([2]))
    teacher = train_teacher(task, replace(SAGE, epochs=1))
    objective = Objective(Student(distillation=3, mixup=5), task, teacher, task.fitting.features)
    objective.soft_labels = torch.tensor([[1, 0], [0.5, 0.5], [0.5, 0.5]])
    torch.nn.init.zeros_(objective.network.later[0].weight)
    assert objective.loss(np.arange(3), np.arange(2)).item() == pytest.approx(log(2) + 3 * log(2) / 3)


def test_cpf_takes_a_step_as_worked_out_on_paper():
    # On 0 - 1 - 2 with node 0 labelled, node 1 gets 1/2 * mean((1, 0), (1/2, 1/2), (1/2, 1/2)) = (1/3, 1/6).
    x = np.eye(3, dtype=np.float32)
    distilled = distill(
        Task(x, path(3), np.array([0, 1, 1]), np.array([0]), np.array([2])), Cpf(hops=1, epochs=1)
    )
    for parameter in distilled.student.parameters():
        parameter.data.zero_()
    expected = torch.tensor([[1, 0], [1 / 3, 1 / 6], [0, 0]]).softmax(1)
    np.testing.assert_allclose(distilled.probabilities(x, path(3)), expected, rtol=1e-6)


def test_a_new_node_takes_the_mean_position_of_the_neighbors_that_have_one():
    _, test, nosmog = answers(GRAPH, "nosmog", 2)
    new, stranger, known = test[0], test[2], [0, 1]
    edges = adjacency_of(np.array([*known, stranger]), np.full(3, new), None, 300, True)
    placed = nosmog.frozen.copy()
    assert not placed[[new, stranger]].any()
    placed[new] = placed[known].mean(0)
    expected = replace(nosmog, frozen=placed).probabilities(GRAPH.x, edges)[new]
    np.testing.assert_allclose(nosmog.probabilities(GRAPH.x, edges)[new], expected, atol=1e-6)


@pytest.mark.parametrize("method", ["mlp", "glnn", "dlpmmr", "adagmlp"])
def test_a_learnable_class_of_one_percent_is_found(method):
    graph = communities([2970, 30], homophily=0.5, signal=3)
    found, test, _ = answers(graph, method, 40, train=0.4, validation=0.2)
    rare, claimed = graph.labels[test] == 1, found[test].argmax(1) == 1
    assert claimed[rare].mean() > 0.5
    assert rare[claimed].mean() > 0.5


def test_gamma_trusts_neighbors_only_where_they_are_alike():
    assert answers(communities(homophily=0.95, signal=1), "dlpmmr", 40)[2].gamma <= 0.4
    assert answers(communities(homophily=0, signal=2.5), "dlpmmr", 40)[2].gamma == 1


def test_a_teacher_of_another_task_is_refused():
    teacher = train_teacher(task_of(GRAPH)[0], replace(SAGE, epochs=1))
    with pytest.raises(InputError, match="another task"):
        distill(task_of(GRAPH)[0], "glnn", teacher)


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("method", ALL)
def test_a_method_learns_on_cuda(method):
    found, test, _ = answers(GRAPH, method, 30, device="cuda")
    assert (found[test].argmax(1) == GRAPH.labels[test]).mean() > 0.65
