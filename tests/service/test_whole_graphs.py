"""/predict/graph, on models small enough to work out on paper."""

import math

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper
from running import eventually, onehop, serving
from tiny import make_bundle

from onehop.core import Predictor
from onehop.core.encoding import FeatureSchema
from onehop.core.graphs.inputs import GraphSchema, Number
from onehop.core.graphs.whole import WholeGraph
from onehop.core.manifest import Manifest
from onehop.core.packing import write_graph_bundle
from onehop.core.repository import publish, staging

PATH = {"nodes": [[1, 0], [0, 1], [0, 2]], "edges": [[0, 1], [1, 2]]}


def make_graph_bundle(models, name, classes):
    """The features summed over each edge's ends, which for PATH is [1, 4]: its softmax, or else its sum."""
    steps = [
        helper.make_node("Gather", ["x", "source"], ["sent"]),
        helper.make_node("ReduceSum", ["sent", "rows"], ["total"]),
        helper.make_node("Softmax" if classes else "ReduceSum", ["total"], ["answer"]),
    ]
    port, floats = helper.make_tensor_value_info, onnx.TensorProto.FLOAT
    inputs = [port("x", floats, ["n", 2]), port("source", onnx.TensorProto.INT64, ["e"])]
    rows = onnx.numpy_helper.from_array(np.array([0]), "rows")
    graph = helper.make_graph(steps, "g", inputs, [port("answer", floats, [1, len(classes) or 1])], [rows])
    numbers = [Number(column=column, center=0, scale=1) for column in range(2)]
    manifest = Manifest(
        task="graph-classification" if classes else "graph-regression",
        method="test",
        classes=classes,
        features=FeatureSchema(width=2),
        graphs=GraphSchema(numbers=numbers, max_nodes=500),
    )
    with staging(models, name) as folder:
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
        onnx.save(model, folder / "student.onnx")
        write_graph_bundle(folder, manifest, [PATH])
        return publish(folder)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("graphs")
    make_graph_bundle(root / "models", "kind", ["left", "right"])
    make_graph_bundle(root / "models", "size", [])
    make_bundle(root / "models")
    return root


@pytest.fixture(scope="module")
def server(root):
    with serving(root, read_key="reader", write_key="writer") as server:
        server.headers["authorization"] = "Bearer reader"
        yield server


def ask(server, model="kind", **body):
    return server.post("/predict/graph", json={"model": model, **body})


def test_a_graph_gets_a_class_or_a_value(root, server):
    answer = ask(server, **PATH, id=7, top_k=1).json()
    assert (answer["id"], answer["label"], list(answer["probabilities"])) == ("7", "right", ["right"])
    assert answer["confidence"] == pytest.approx(1 / (1 + math.exp(-3)))
    assert answer == Predictor(root / "models/kind").predict({**PATH, "id": 7, "top_k": 1})
    assert ask(server, "size", **PATH).json() == {"value": 5, "model": "size", "version": 1}
    assert server.metric('onehop_predictions_total{class="right",model="kind"}') >= 1


def test_python_may_give_arrays_and_tuples(root):
    predictor, graph = (
        Predictor(root / "models/size/1"),
        {"nodes": np.array(PATH["nodes"]), "edges": [(0, 1), (1, 2)]},
    )
    assert predictor.predict(graph)["value"] == 5
    assert predictor.predict({"graphs": [graph]})["predictions"] == [{"value": 5}]


@pytest.mark.parametrize("copies", [1, 400])
def test_many_come_back_in_order(server, copies):
    repeated = {**PATH, "edges": [[1, 0], [0, 1], [2, 2], [2, 1]]}
    answers = ask(server, "size", graphs=[PATH, {"nodes": [[9, 9]]}, repeated] * copies).json()["predictions"]
    assert [answer["value"] for answer in answers] == [5, 0, 5] * copies


@pytest.mark.parametrize(
    ("body", "status", "start"),
    [
        ({}, 422, "nodes: found none"),
        ({"nodes": None}, 422, "nodes: found none"),
        ({**PATH, "edges": [[0, 1, 1]]}, 422, "edges[0]: found [0, 1, 1], expected at most 2 items"),
        ({"nodes": [[1, 0], [1]]}, 422, "nodes[1]: found 1 numbers"),
        ({"num_nodes": 3}, 422, "nodes: found 0 numbers for each node, expected 2"),
        ({**PATH, "num_nodes": 4}, 422, "num_nodes: found 4"),
        ({"graphs": [PATH, {**PATH, "edges": [[0, 3]]}]}, 422, "graphs[1].edges[0]: found [0, 3]"),
        ({**PATH, "edges": [[0, -1]]}, 422, "edges[0][1]: found -1"),
        ({"nodes": [[1e39, 0]]}, 422, "nodes[0][0]: found 1e+39"),
        ({**PATH, "nodes": [[3e38, 0]] * 3, "model": "size"}, 422, "nodes: found values so large"),
        ({"smiles": "CCO"}, 422, "smiles: this model was not trained on molecules"),
        ({**PATH, "explain": True}, 422, "explain:"),
        ({**PATH, "top_k": 1, "model": "size"}, 422, "top_k:"),
        ({**PATH, "gamma": 1}, 422, "gamma: found an unknown key"),
        ({**PATH, "model": "tiny"}, 422, "model: found one for nodes"),
        ({"num_nodes": 10**12}, 413, "nodes: found 1,000,000,000,000"),
        ({"nodes": [[0, 0]] * 501}, 413, "nodes: found 501, expected at most 500"),
        ({"graphs": [{}] * 4097}, 413, "graphs: found 4,097"),
    ],
)
def test_bad_input_names_its_field(server, body, status, start):
    answer = ask(server, **body)
    assert (answer.status_code, answer.json()["detail"][: len(start)]) == (status, start)


def test_routes_for_nodes_refuse_such_a_model(server):
    writer = {"authorization": "Bearer writer"}
    answers = [
        server.predict(model="kind", id="a"),
        server.predict(model="kind", **PATH),
        server.post("/graph/updates", json={"model": "kind"}, headers=writer),
        server.get("/graph/nodes/a?model=kind"),
        server.get("/v2/models/kind"),
    ]
    assert [(answer.status_code, "hole graphs" in answer.text) for answer in answers] == [(422, True)] * 5


def test_it_is_described_with_examples_that_work(server):
    assert server.get("/models/size").json()["task"] == "graph-regression"
    media = server.get("/openapi.json").json()["paths"]["/predict/graph"]["post"]["requestBody"]["content"]
    examples = [example["value"] for example in media["application/json"]["examples"].values()]
    assert [ask(server, **example).status_code for example in examples] == [200]


def test_the_load_test_finds_the_route(root, server):
    options = ["--model", "kind", "--key", "reader", "--rate", "20", "--duration", "0.3", "--warmup", "0"]
    run = onehop(root, "loadtest", str(server.base_url), *options, "--batch", "2", "--timeout", "20")
    assert (run.returncode, "/predict/graph" in run.stdout) == (0, True)


def test_a_new_version_serves_unless_its_task_differs(root, server):
    make_graph_bundle(root / "models", "size", [])
    eventually(lambda: ask(server, "size", **PATH).json()["version"] == 2)
    make_graph_bundle(root / "models", "size", ["left", "right"])
    assert "its task" in eventually(lambda: server.get("/models/size").json()["not_served"].get("3"))


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4))))
def test_edges_come_out_both_ways_once_and_sorted(pairs):
    expected = sorted({edge for a, b in pairs if a != b for edge in ((a, b), (b, a))})
    assert list(map(tuple, WholeGraph.of(np.zeros((5, 0)), np.array(pairs)).edges.T.tolist())) == expected
