import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from communities import QUICK, communities
from torch_geometric.data import Data

from onehop.core import Predictor
from onehop.core.errors import DeviceError, InputError
from onehop.training import train
from onehop.training.methods import METHODS

MARKUP = "<script>alert(1)</script>"
GRAPH = communities(classes=[MARKUP, "b", "東京"], notes=[f"Ignored {MARKUP}."])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train(GRAPH, models=tmp_path_factory.mktemp("models"), name="shop", settings=QUICK)


def accuracy(report, model, group="all"):
    return report.models[model][group].overall["accuracy"]


def test_it_publishes_a_bundle_that_serves_a_new_node(trained):
    alike = [GRAPH.ids[row] for row in np.flatnonzero(GRAPH.labels == 2)[:4]]
    answer = Predictor(trained).predict({"features": [0, 0, 1, 0, 0, 0], "neighbors": alike, "coverage": 0.9})
    assert (answer["label"], answer["prediction_set"], answer["model"]) == ("東京", ["東京"], "shop")
    assert [path.name for path in trained.path.parent.iterdir()] == ["1"]


def test_the_report_shows_what_the_graph_adds(trained):
    report = trained.report
    assert report.verdict.startswith("The graph helps")
    assert accuracy(report, "served", "hidden") > accuracy(report, "served", "no_edges")
    assert accuracy(report, "neighbor_trees") > max(0.85, accuracy(report, "trees"))
    assert min(accuracy(report, "trees"), accuracy(report, "mlp")) > 0.55


def test_the_bundle_holds_every_label_and_what_the_server_needs(trained):
    predictor = trained.predictor()
    manifest = predictor.manifest
    assert predictor.bundle.array("labels").tolist() == GRAPH.labels.tolist()
    assert manifest.propagation.labels == "replace"
    assert manifest.class_shares == pytest.approx([1 / 3] * 3)
    assert 0.8 < manifest.validation_score <= 1
    assert (
        len(manifest.calibration.alone.scores)
        == np.isin(trained.split.calibration, trained.split.hidden).sum()
    )


def test_the_page_is_self_contained_and_users_text_stays_text(trained):
    page = (trained.path / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert not any(text in page for text in ("<script", "src=", "href=", "url("))
    figures = json.loads((trained.path / "report.json").read_bytes())
    assert figures["models"]["served"]["all"]["overall"]["accuracy"] == accuracy(trained.report, "served")


def test_shuffled_test_labels_change_no_scored_prediction(trained, tmp_path):
    labels, test = GRAPH.labels.copy(), trained.split.test
    labels[test] = np.random.default_rng(0).permutation(labels[test])
    again = train(replace(GRAPH, labels=labels), models=tmp_path, settings=QUICK, split=trained.split)
    np.testing.assert_equal(again.answers, trained.answers)
    assert accuracy(again.report, "served") < 0.6


def test_hidden_test_nodes_leave_no_trace_in_the_model(trained, tmp_path):
    hidden, x = np.intersect1d(trained.split.test, trained.split.hidden), GRAPH.x.copy()
    x[hidden] *= 100
    kept = ~np.isin(np.arange(300), hidden)
    adjacency = (GRAPH.adjacency * kept * kept[:, None]).tocsr().astype(np.float32)
    adjacency.eliminate_zeros()
    changed = replace(GRAPH, x=x, adjacency=adjacency)
    again = train(changed, models=tmp_path, settings=QUICK, split=trained.split, baselines=False)
    assert (again.path / "student.onnx").read_bytes() == (trained.path / "student.onnx").read_bytes()


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if method.servable])
def test_a_named_method_is_served_as_it_was_scored_and_nothing_more(tmp_path, method):
    graph = communities(directed=True)
    trained = train(graph, models=tmp_path, method=method, settings={"epochs": 20}, baselines=False)
    predictor = trained.predictor()
    assert (predictor.manifest.calibration, predictor.manifest.propagation.labels) == (None, "ignore")
    nodes = [{"id": graph.ids[row], "features": graph.x[row]} for row in trained.split.test]
    np.testing.assert_allclose(
        predictor.score(nodes).probabilities, trained.answers["served"].linked, atol=1e-5
    )


def test_a_rare_class_is_found_where_the_graph_is_noise(tmp_path):
    trained = train(communities([3960, 40], homophily=0, signal=3), models=tmp_path)
    report, fresh = trained.report, communities([500, 500], signal=3)
    found = trained.predictor().score([{"features": row} for row in fresh.x]).probabilities.argmax(1)
    assert (report.metric, report.positive_class) == ("pr_auc", "b")
    assert found[fresh.labels == 1].mean() > 0.6
    assert found[fresh.labels == 0].mean() < 0.03
    assert report.verdict.startswith("The graph did not")
    assert "label replaces" not in report.choices[-1]


def test_a_pyg_graph_without_features_trains(tmp_path):
    edges = torch.tensor(np.array(GRAPH.adjacency.nonzero()))
    trained = train(Data(edge_index=edges, y=torch.tensor(GRAPH.labels)), models=tmp_path, settings=QUICK)
    assert accuracy(trained.report, "served", "hidden") > 0.7
    hidden = np.isin(trained.split.test, trained.split.hidden)
    unknown = trained.predictor().score([{"neighbors": []}]).probabilities
    np.testing.assert_allclose(trained.answers["served"].alone[hidden] - unknown, 0, atol=1e-6)


def test_an_interrupted_run_leaves_nothing(tmp_path):
    def interrupt(line):
        if "baselines" in line:
            assert list(tmp_path.rglob("student.onnx"))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(GRAPH, models=tmp_path, method="mlp", settings={"epochs": 1}, log=interrupt)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "../up"}, "name: found"),
        ({"method": "best"}, "one of auto"),
        ({"teacher": "gin"}, "one of sage"),
        ({"method": "mlp", "teacher": "gcn"}, "without one"),
        ({"settings": {"widht": 3}}, "widht"),
        ({"settings": {"dropout": np.nan}}, "finite"),
        ({"time_budget": 0}, "positive"),
        ({"method": "cpf"}, "more than one hop"),
        ({"seed": -1}, "seed"),
        ({"device": "tpu"}, "device"),
        ({"lable": "x"}, "lable"),
        ({"label": None}, "no label"),
        ({"dataset": "cora"}, "both"),
    ],
)
def test_options_are_checked_before_any_file_is_read(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path / "missing.csv", tmp_path / "missing.csv", models=tmp_path, **{"label": "y"} | options)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_fails_clearly(tmp_path):
    with pytest.raises(DeviceError, match="--device cpu"):
        train(GRAPH, models=tmp_path, device="cuda")


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_training_on_a_gpu(tmp_path):
    assert accuracy(train(GRAPH, models=tmp_path, device="cuda").report, "served") > 0.85


def test_reading_tables_needs_no_torch():
    code = "import sys, onehop.training.tables; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
