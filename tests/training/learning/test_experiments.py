import json
from dataclasses import fields, is_dataclass, replace

import numpy as np
import pytest
from communities import communities
from typer.testing import CliRunner

from onehop.cli.main import app
from onehop.core.errors import InputError
from onehop.training.experiments.catalog import SUMMARIES
from onehop.training.experiments.plan import Cell, Experiment, Panel
from onehop.training.experiments.protocols import distillation_split, supervised_split
from onehop.training.experiments.published import FIVE
from onehop.training.experiments.quality import Score
from onehop.training.experiments.runner import EXPERIMENTS, run_experiment, subject_of
from onehop.training.experiments.subjects import Setup, Subject
from onehop.training.experiments.trial import Model, Trial
from onehop.training.loop import Schedule
from onehop.training.methods.mlp import PlainMlp

SUBJECT = Subject("own|graph", communities([70, 70], homophily=0.9))


def plain(epochs=2):
    cell = Cell(Panel("Plain"), "MLP", Score(Model(Setup(), method=PlainMlp(epochs=epochs))))
    return Experiment("A test", lambda dataset: [cell])


def measured(folder, experiment, seeds, subject=SUBJECT):
    lines = []
    summary = run_experiment(experiment, [subject], folder, seeds, log=lines.append)
    return len(lines), summary.read_text("utf-8")


def hurried(value):
    if isinstance(value, Schedule):
        return replace(value, epochs=1)
    if is_dataclass(value):
        return replace(value, **{item.name: hurried(getattr(value, item.name)) for item in fields(value)})
    return value


def test_the_distillation_split_takes_20_and_30_a_class_and_hides_only_test_nodes():
    labels = np.repeat([0, 1, -1], [100, 150, 10])
    split, inductive = distillation_split(labels, 3), distillation_split(labels, 3, 0.2)
    assert [np.bincount(labels[part]).tolist() for part in (split.train, split.validation)] == [
        [20] * 2,
        [30] * 2,
    ]
    assert sorted([*split.train, *split.validation, *split.test]) == list(range(250))
    assert inductive.train.tolist() == split.train.tolist() != distillation_split(labels, 4).train.tolist()
    assert inductive.hidden[split.test].sum() == inductive.hidden.sum() == 30


def test_the_supervised_split_is_60_20_20():
    split = supervised_split(np.repeat([0, 1], 50), 0)
    assert (len(split.train), len(split.validation), len(split.test)) == (60, 20, 20)


@pytest.mark.parametrize("name", [name for name, e in EXPERIMENTS.items() if e.task == "node-classification"])
def test_an_experiment_runs_on_a_users_graph(name):
    for dataset in FIVE:
        assert list(EXPERIMENTS[name].cells(dataset))
    # One point of each sweep stands for the others.
    cells = {
        (cell.panel.title, cell.row): cell for cell in reversed([*EXPERIMENTS[name].cells(SUBJECT.name)])
    }
    trial = Trial(SUBJECT, 0)
    for cell in cells.values():
        figures = hurried(cell.measurement)(trial)
        assert all(0 < figures[metric] < np.inf for metric in cell.panel.metrics), cell.row


def test_the_list_names_every_experiment():
    assert {name: experiment.summary for name, experiment in EXPERIMENTS.items()} == SUMMARIES


def test_an_interrupted_experiment_measures_only_what_is_missing(tmp_path):
    count, whole = measured(tmp_path, plain(), 3)
    results = tmp_path / "results.jsonl"
    accuracies = [json.loads(line)["accuracy"] for line in results.read_text().splitlines()]
    assert count == 3
    assert f"| MLP | {np.mean(accuracies):.1f} ± {np.std(accuracies, ddof=1):.1f} |" in whole
    assert r"own\|graph, n=3" in whole
    results.write_text(results.read_text()[:-20])
    assert measured(tmp_path, plain(), 3) == (1, whole)
    assert measured(tmp_path, plain(), 3)[0] == 0


def test_results_of_other_settings_or_another_graph_are_not_reused(tmp_path):
    measured(tmp_path, plain(), 2)
    changed = replace(SUBJECT, graph=replace(SUBJECT.graph, x=-SUBJECT.graph.x))
    for experiment, subject in ((plain(epochs=3), SUBJECT), (plain(), changed)):
        count, summary = measured(tmp_path, experiment, 1, subject)
        assert count == 1
        assert "n=1" in summary


def test_an_unknown_row_is_refused_with_the_known_ones(tmp_path):
    with pytest.raises(InputError, match="expected one of: MLP"):
        run_experiment(plain(), [SUBJECT], tmp_path, rows=["GLNN"])


def test_the_command_writes_tables_and_plots_for_two_tables(tmp_path):
    graph = SUBJECT.graph
    nodes = [
        f"n{row},{x[0]},{x[1]},{'ab'[label]}"
        for row, (x, label) in enumerate(zip(graph.x, graph.labels, strict=True))
    ]
    (tmp_path / "nodes.csv").write_text("\n".join(["id,p,q,kind", *nodes]))
    edges = [f"n{a},n{b}" for a, b in np.transpose(graph.adjacency.nonzero())]
    (tmp_path / "edges.csv").write_text("\n".join(["source,target", *edges]))
    files = ["--nodes", tmp_path / "nodes.csv", "--edges", tmp_path / "edges.csv", "--out", tmp_path]
    options = ["--label", "kind", "--seeds", "1", "--row", "gcn, 2 layers"]
    result = CliRunner().invoke(
        app, ["experiment", "graph-mlp", *map(str, files), *options], catch_exceptions=False
    )
    assert "| GCN, 2 layers, 0.25 |" in result.stdout
    assert (tmp_path / "graph-mlp/edges-deleted.png").read_bytes().startswith(b"\x89PNG")


def test_cora_has_the_sizes_that_the_papers_state(real_data):
    cora = subject_of("Cora")
    assert len(cora.problem(Setup(), 0).labels) == 2485
    split = cora.problem(Setup("public"), 0).split
    assert (len(split.train), len(split.validation), len(split.test)) == (140, 500, 1000)
