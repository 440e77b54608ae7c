from dataclasses import replace

import numpy as np
import pytest
import torch
from shapes import random_graph, rings_and_stars, shuffled
from torch_geometric import nn as pyg

from onehop.core.errors import InputError
from onehop.core.graphs.whole import WholeGraph
from onehop.training.graphs import layers
from onehop.training.graphs.collection import Collection
from onehop.training.graphs.methods import METHODS, Model
from onehop.training.graphs.methods.auto import Auto
from onehop.training.graphs.methods.gin import Gin
from onehop.training.graphs.methods.nib_hgsl import NibHgsl, _Pool, sample_codes
from onehop.training.graphs.methods.non_iid import link_error
from onehop.training.graphs.methods.student import Student
from onehop.training.graphs.perturb import attack, flip_edges, single
from onehop.training.graphs.task import BATCH_NODES, GraphTask
from onehop.training.graphs.views import Dense, Single
from onehop.training.loop import seeded

VARIANTS = METHODS | {
    **{f"nib-{name}": NibHgsl(backbone=name) for name in ("gcn", "gat", "egc")},
    "nib-global": NibHgsl(pooled=0, backbone="gat"),
    "student-nodes": Student(node_width=8),
}
TEST = np.arange(64, 84)


def task_of(data):
    return GraphTask(data, np.arange(48), np.arange(48, 64))


@pytest.fixture(scope="module")
def task():
    return task_of(rings_and_stars())


def views(nodes=9):
    graph = random_graph(np.random.default_rng(0), nodes, 14)
    edges, adjacency = torch.tensor(graph.edges), torch.zeros(nodes, nodes)
    adjacency[edges[0], edges[1]] = 1
    inputs = {"target": edges[0], "source": edges[1], "degree": adjacency.sum(1, keepdim=True)}
    return Single(inputs), adjacency, edges


@pytest.mark.parametrize("name", layers.BACKBONES)
def test_each_layer_equals_pygs_on_edges_and_on_a_matrix(name):
    (graph, adjacency, edges), x, ours = views(), torch.randn(9, 5), layers.BACKBONES[name](5, 8)
    theirs, names = {
        "gcn": (pyg.GCNConv(5, 8), {"linear": "lin"}),
        "gin": (pyg.GINConv(layers.mlp(5, 8, 8)), {}),
        "gat": (pyg.GATConv(5, 2, heads=4), {"linear": "lin", "own": "att_dst", "other": "att_src"}),
        "egc": (pyg.EGConv(5, 8, num_heads=4, num_bases=4), {"bases": "bases_lin", "mixing": "comb_lin"}),
    }[name]
    for key, value in ours.state_dict().items():
        first, dot, rest = key.partition(".")
        theirs.state_dict()[names.get(first, first) + dot + rest].copy_(value)
    torch.testing.assert_close(ours(graph, x, None), theirs(x, edges))
    torch.testing.assert_close(ours(Dense(adjacency[None]), x[None], None)[0], theirs(x, edges))


@pytest.mark.parametrize("name", VARIANTS)
def test_answers_are_deterministic_and_ignore_node_order_and_the_rest_of_the_batch(name, task):
    model, rng = replace(VARIANTS[name], epochs=1).fit(task), np.random.default_rng(1)
    graphs = [random_graph(rng, *size) for size in ((1, 0), (7, 9), (170, 300), (4, 0), (23, 60))]
    data = replace(task.data, graphs=task.data.graphs + graphs, labels=np.append(task.data.labels, [0] * 5))
    together = Model(model.method, task_of(data), model.network).scores(np.arange(84, 89))
    with torch.no_grad():
        alone = [model.network(Single(single(model, shuffled(g, rng)))).scores for g in graphs]
    torch.testing.assert_close(torch.cat(alone), together, rtol=1e-4, atol=1e-4)
    assert torch.equal(model.scores(TEST), model.scores(TEST))


@pytest.mark.parametrize("name", METHODS)
def test_each_method_that_reads_structure_tells_rings_from_stars(name):
    """VIB-GSL discards the edges, so it needs the degrees that featureless graphs get."""
    task = task_of(rings_and_stars(width=0 if "gcn" in name or name in ("vib-gsl", "diffpool") else 2))
    right = replace(METHODS[name], epochs=20).fit(task).answers(TEST).argmax(1) == task.data.labels[TEST]
    assert right.mean() < 0.8 if name == "mlp" else right.mean() >= 0.9


@pytest.mark.parametrize("name", ["nib-hgsl", "nib-global", "vib-gsl"])
def test_the_task_loss_reaches_every_part_of_the_structure_learner(name, task):
    with seeded(0):
        network = VARIANTS[name].network(task)
        task.errors(network(task.batch(task.train)).scores, task.targets[task.train]).mean().backward()
    learners = ("pools", "learners", "project")
    sizes = {k: float(v.grad.norm()) for k, v in network.named_parameters() if k.startswith(learners)}
    assert len(sizes) >= 4
    assert min(size for key, size in sizes.items() if key.endswith(("weight", "mask", "heads"))) > 1e-8


def test_the_bottleneck_is_the_square_of_the_levels_kl(task):
    encoded = torch.randn(5, 3, 8)
    posterior = torch.distributions.Normal(
        encoded[..., :4], torch.nn.functional.softplus(encoded[..., 4:] - 3)
    )
    expected = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1)).sum() / 5
    assert float(sample_codes(encoded, False)[1]) == pytest.approx(float(expected), rel=1e-3)
    for name, power in (("nib-hgsl", 2), ("vib-gsl", 1)):
        output = replace(METHODS[name], beta=0.5).network(task)(task.batch(task.train))
        torch.testing.assert_close(output.penalty, 0.5 * output.information**power)


def test_pooling_and_diffpools_penalty_equal_their_quadratic_forms():
    (graph, adjacency, _), x, pool = views(), torch.rand(9, 4) + 1, _Pool(4, 9, 3)
    phi = torch.cosine_similarity(x[:, None], x[None], dim=-1) + adjacency
    s = pool(graph, x)[2]
    expected = pool.linear(x + phi @ x / phi.sum(1, keepdim=True)).softmax(1)
    torch.testing.assert_close(s, expected, rtol=1e-3, atol=1e-4)
    found = link_error(graph, s, (s.T @ adjacency @ s)[None])
    torch.testing.assert_close(found[0, 0], torch.linalg.norm(adjacency - s @ s.T))


def test_an_adaptor_starts_as_the_base_model_and_then_gives_each_graph_its_own_weights():
    adaptor, linear = layers.Adaptor(5, True, True), torch.nn.Linear(5, 3, bias=False)
    graph, x, statistics = views()[0], torch.randn(9, 5), torch.randn(1, 3)
    torch.testing.assert_close(adaptor(graph, x, linear, statistics), linear(x))
    for weight in adaptor.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    state = adaptor.hidden(statistics).relu()
    weights = (adaptor.gamma(state).T + 1) * linear.weight.T + adaptor.beta(state).T
    torch.testing.assert_close(adaptor(graph, x, linear, statistics), x @ weights)


def test_large_graphs_make_smaller_batches_and_too_large_ones_are_refused():
    sizes = [25_000, 25_000, 25_000, 5, 70_000, 5]
    data = Collection([WholeGraph.of(np.zeros((n, 0)), []) for n in sizes], np.arange(6.0), [])
    task = GraphTask(data, np.arange(4), np.arange(4, 6))
    assert BATCH_NODES < 70_000
    assert [b.rows.tolist() for b in task.batches(np.arange(6), 64, False)] == [[0, 1], [2, 3], [4], [5]]
    with pytest.raises(InputError, match="70,000 nodes, expected at most 6,000"):
        METHODS["vib-gsl"].fit(task)


def test_a_student_learns_unlabelled_graphs_from_its_teacher_and_no_test_label(task):
    labels = np.where(np.arange(84) < 74, task.data.labels, np.nan)
    partly = task_of(replace(task.data, labels=labels))
    teacher = Gin(epochs=2).fit(partly)
    rows, targets = Student(distillation=0.25).lesson(partly, teacher)
    assert rows.tolist() == [*range(48), *range(74, 84)]
    said = torch.tensor(teacher.answers(rows))
    torch.testing.assert_close(targets[74:], said[48:])
    torch.testing.assert_close(targets[:48], 0.75 * partly.targets[:48] + 0.25 * said[:48])
    assert not targets[64:74].any()


def test_auto_serves_the_student_only_when_it_is_as_good_as_its_teacher(task):
    assert Auto(Student(epochs=15), Gin(epochs=1)).fit(task).served.method.name == "student"
    assert Auto(Student(epochs=1, learning_rate=0), Gin(epochs=15)).fit(task).served.method.name == "gin"


def changes(before, after):
    old, new = ({*map(tuple, graph.edges.T.tolist())} for graph in (before, after))
    return len(old - new) // 2, len(new - old) // 2


def test_flips_are_half_removals_and_half_additions():
    rng = np.random.default_rng(0)
    ring = WholeGraph.of(np.zeros((40, 0)), [[n, (n + 1) % 40] for n in range(40)])
    assert changes(ring, flip_edges(ring, 0.5, rng)) == (10, 10)
    full = WholeGraph.of(np.zeros((4, 0)), [[a, b] for a in range(4) for b in range(4)])
    assert changes(full, flip_edges(full, 1, rng)) == (3, 0)


def test_the_attack_keeps_to_its_budget_and_hurts_more_than_random_flips(task):
    model, rng, margins = NibHgsl(epochs=15).fit(task), np.random.default_rng(0), []
    for row in TEST[:4]:
        graph, label = task.data.graphs[row], int(task.data.labels[row])
        with seeded(0):
            attacked = attack(model, graph, label, 2)
        assert sum(changes(graph, attacked)) <= 2
        damaged = attacked, flip_edges(graph, 4 / graph.edges.shape[1], rng)
        scores = torch.cat([model.network(Single(single(model, each))).scores for each in damaged]).detach()
        margins.append(scores[:, label] - scores[:, 1 - label])
    aimed, random = torch.stack(margins).mean(0)
    assert aimed < random
