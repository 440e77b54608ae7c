from dataclasses import replace

import numpy as np
import pytest
import torch
from communities import communities

from onehop.core import Limits
from onehop.core.errors import InputError
from onehop.core.updates import check_update
from onehop.training import train
from onehop.training.distill import distill, train_teacher
from onehop.training.graph import adjacency_of
from onehop.training.loop import Schedule, fit
from onehop.training.methods.auto import Auto, committee
from onehop.training.methods.hop import Hop
from onehop.training.task import Task


def opposites():
    """Every edge joins two classes, so a blend can only mislead."""
    graph, rng = communities([300, 300], signal=0.7), np.random.default_rng(1)
    source, target = (rng.choice(np.flatnonzero(graph.labels == label), 1800) for label in (0, 1))
    return replace(graph, adjacency=adjacency_of(source, target, None, 600, False))


def task_of(graph, labels):
    rows = np.arange(len(graph.labels))
    return Task(graph.x, graph.adjacency, graph.labels, rows[:labels], rows[labels : labels + 100])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train(opposites(), models=tmp_path_factory.mktemp("models"), baselines=False)


def test_where_neighbors_differ_it_learns_a_head_and_says_why(trained):
    served = trained.report.models["served"]
    assert trained.predictor().manifest.propagation.kind == "head"
    assert served["hidden"].overall["accuracy"] > 0.95 > served["no_edges"].overall["accuracy"] > 0.55
    assert any("a learned head" in line and "on validation" in line for line in trained.report.choices)


def test_live_writes_explanations_and_sets_work_with_a_head(trained):
    predictor = trained.predictor()
    ask = {"features": [0] * 6, "neighbors": ["new"], "explain": True, "coverage": 0.9}
    for label, other in ("ab", "ba"):
        update = check_update({"nodes": [{"id": "new", "features": [0] * 6, "label": label}]}, Limits())
        predictor.updater.apply([predictor.updater.prepare(update)])
        answer = predictor.predict(ask)
        assert answer["label"] == other
        assert answer["explanation"]["neighbors"][0]["share"] > 0
        assert label not in answer["prediction_set"]


def test_few_labels_on_a_graph_of_alike_nodes_give_a_blend():
    graph = communities()
    distilled = distill(task_of(graph, 30), Auto())
    assert distilled.head is None
    assert {"near", "far", "grand"} <= {member.name for member in distilled.teacher.settings.members}
    assert np.mean(distilled.probabilities(graph.x, graph.adjacency).argmax(1) == graph.labels) > 0.9


def test_trees_lead_the_committee_where_a_threshold_decides():
    graph = communities([300, 300], homophily=0, signal=0)
    graph = replace(graph, labels=(np.abs(graph.x[:, 0] - 0.2) > 0.6).astype(np.int32))
    task = task_of(graph, 300)
    teacher = train_teacher(task, committee(task, batches=False))
    assert teacher.settings.members[0].name == "trees"
    assert (
        np.mean(teacher.probabilities(graph.x, graph.adjacency)[400:].argmax(1) == graph.labels[400:]) > 0.95
    )


def test_without_features_a_new_node_is_told_by_its_degree(tmp_path):
    graph, rng = communities([300, 300], x=np.zeros((600, 0), np.float32)), np.random.default_rng(1)
    source, target = rng.choice(600, (2, 4000), p=(1 + 4 * graph.labels) / 1800)
    graph = replace(graph, adjacency=adjacency_of(source, target, None, 600, False))
    served = train(graph, models=tmp_path, baselines=False).report.models["served"]
    assert served["hidden"].overall["accuracy"] > 0.9


@pytest.mark.parametrize(("graph", "labels", "head"), [(opposites(), 300, True), (communities(), 30, False)])
def test_mini_batches_choose_alike_and_never_train_on_the_whole_graph(graph, labels, head):
    distilled = distill(task_of(graph, labels), Auto(batches=True))
    assert (distilled.head is not None) == head
    assert {member.name for member in distilled.teacher.settings.members} <= {"near", "far", "sign"}
    assert np.mean(distilled.probabilities(graph.x, graph.adjacency).argmax(1) == graph.labels) > 0.9


def test_a_large_graph_moves_to_mini_batches_unless_told_not_to(monkeypatch):
    monkeypatch.setattr("onehop.training.methods.auto._LARGE_NODES", 299)
    task, line = task_of(communities(), 30), "Training was in mini-batches."
    assert line in distill(task, Auto(seconds=1e-6)).choices
    assert line not in distill(task, Auto(seconds=1e-6, batches=False)).choices


def test_only_auto_takes_the_choice_of_batches(tmp_path):
    with pytest.raises(InputError, match="batches: only auto"):
        train(communities(), models=tmp_path, method="glnn", batches=True)


def test_a_spent_budget_still_gives_a_model_and_is_reported():
    distilled = distill(task_of(opposites(), 300), Auto(seconds=1e-6))
    assert (distilled.fit.epochs, distilled.teacher.fit.epochs) == (1, 1)
    assert "time budget" in distilled.choices[-1]


def test_a_message_ignores_the_other_nodes():
    graph = opposites()
    distilled = distill(task_of(graph, 300), Hop(epochs=2, distillation=0))
    assert distilled.states(graph.x[:1])[1] == pytest.approx(distilled.states(graph.x)[1][:1], abs=1e-6)


def test_averaging_keeps_a_mean_of_the_path_and_does_not_bend_it():
    def final(averaging):
        model = torch.nn.Linear(1, 1, bias=False)
        torch.nn.init.zeros_(model.weight)
        schedule = Schedule(learning_rate=1, weight_decay=0, epochs=3, keep_last=True, averaging=averaging)
        fit(model, lambda: [model.weight.sum()], lambda: 0.0, schedule)
        return model.weight.item()

    # Adam steps to -1, -2 and -3, which the young average weighs as 1 : 2 : 3.
    assert [final(0), final(0.9)] == pytest.approx([-3, -14 / 6])
