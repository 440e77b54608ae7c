import gzip
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPResponse
from pathlib import Path

import pytest
from running import HEAD, serving
from tiny import OWN, features, make_bundle

from onehop.core import Predictor

JSON = {"content-type": "application/json"}
# A request that closes its connection goes through the FastAPI app; the other takes the shortcut.
BOTH_PATHS = pytest.mark.parametrize(
    "headers", [JSON, JSON | {"connection": "close"}], ids=["shortcut", "app"]
)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("server")
    make_bundle(root / "models", weight=[[2, 0], [2, 1]], class_shares=[0.25, 0.75])
    return root


@pytest.fixture(scope="module")
def server(root):
    with serving(root, max_body_bytes=1_000_000, max_neighbors=50) as server:
        yield server


@BOTH_PATHS
@pytest.mark.parametrize(
    "body",
    [
        {"id": "a"},
        {"id": 7, "features": features(0.1, 0.9), "gamma": 0.2, "top_k": 1, "model": "tiny", "version": 1},
        {"sparse_features": {"indices": [1], "values": [2]}, "neighbors": ["a", "?"], "explain": True},
        {"nodes": []},
        {"nodes": [{"id": name} for name in OWN] * 2},
        {"nodes": [{"id": "a", "features": [at / 7, 1 / 3]} for at in range(4096)]},
    ],
)
def test_the_server_answers_as_the_predictor_does(root, server, headers, body):
    answer = server.post("/predict", json=body, headers=headers)
    assert answer.headers["content-type"] == "application/json"
    assert answer.json() == Predictor(root / "models/tiny").predict(body)


@BOTH_PATHS
@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 400, "JSON"),
        (b"{id: 1}", 400, "line 1 column 2"),
        (b"[" * 100_000, 400, "JSON"),
        (b'{"id": "nobody"}', 404, "nobody"),
        (b'{"id": "a", "model": "other"}', 404, "tiny"),
        (b'{"id": "a", "version": 9}', 404, "version"),
        (b'{"id": "a", "min_graph_version": 999}', 503, "graph is at"),
        (b'{"id": "a", "topk": 1}', 422, "topk"),
        (b'{"id": "a", "gamma": NaN}', 422, "gamma"),
        (b'{"features": [NaN, 0]}', 422, "features[0]"),
        (b'{"features": [0, -Infinity]}', 422, "features[1]"),
        (b'{"features": [1e999, 0]}', 422, "features[0]"),
        (b'{"features": [1e39, 0]}' + b" " * 500, 422, "features[0]"),
        (b'{"features": [1' + b"0" * 400 + b", 0]}", 422, "features[0]"),
        (b'{"features": [3e38, 3e38]}', 422, "overflow"),
        (b'{"features": [[1], [2]]}' + b" " * 500, 422, "features[0]"),
        (json.dumps({"nodes": [{"id": "a"}] * 4097}).encode(), 413, "4,096"),
        (json.dumps({"id": "a", "neighbors": ["b"] * 51}).encode(), 413, "50"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_gets_a_small_clear_error(server, headers, body, status, words):
    answer = server.post("/predict", content=body, headers=headers)
    assert (answer.status_code, words in answer.json()["detail"]) == (status, True), answer.text
    assert len(answer.content) < 300


def test_a_large_body_is_refused_before_it_is_sent(server):
    with server.connect() as connection:
        connection.sendall(HEAD % 100_000_000)
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_chunked_and_compressed_bodies_work_up_to_the_limit(server):
    for padding, status in ((10, 200), (500_000, 200), (2_000_000, 413)):
        body = b'{"id": "a"}' + b" " * padding
        assert server.post("/predict", content=iter([body[:5], body[5:]]), headers=JSON).status_code == status
        zipped = server.post(
            "/predict", content=gzip.compress(body), headers=JSON | {"content-encoding": "gzip"}
        )
        assert zipped.status_code == status
    assert (
        server.post("/predict", content=b"{}", headers=JSON | {"content-encoding": "gzip"}).status_code == 400
    )


def test_an_offer_of_http2_is_passed_over(server):
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": ""}
    for _ in range(2):
        assert server.post("/predict", json={"id": "a"}, headers=offer).json()["id"] == "a"
        assert server.get("/models", headers=offer).status_code == 200


def test_pipelined_answers_keep_their_order(server):
    bodies = [b'{"id": "a"}', b'{"id": "b"}', b'{"id": "c", "x": 1}', b'{"id": "7"}', b'{"id": "alone"}']
    bodies[3] += b" " * 200_000
    with server.connect() as connection:
        connection.sendall(b"".join(HEAD % len(body) + body for body in bodies))
        received = b""
        while b"alone" not in received:
            received += connection.recv(65536)
    assert re.findall(rb'\{"(?:id|detail)":"(\w+)', received) == [b"a", b"b", b"x", b"7", b"alone"]


def test_a_long_pipeline_is_not_taken_for_an_overload(server):
    with server.connect() as connection, ThreadPoolExecutor(1) as sender:
        sender.submit(connection.sendall, (HEAD % 10 + b'{"id":"a"}') * 5000 + HEAD % 14 + b'{"id":"alone"}')
        received = b""
        while b"alone" not in received[-300:]:
            received += connection.recv(1 << 20)
    assert received.count(b"HTTP/1.1 200") == 5001


def test_one_connection_may_mix_plain_requests_with_any_others(root, server):
    """Bodies of one length share their headers, so each is first tried as a plain one."""
    plain, many = {"id": "a"}, {"nodes": [{"id": "b"}] * 300}
    requests = [
        plain,
        {"id": "c"},
        {"id": "c", "top_k": 1},
        plain,
        many,
        plain,
        {"id": "b", "model": "tiny"},
    ] * 2
    predictor, counted = Predictor(root / "models/tiny"), 'onehop_predictions_total{class="red"'
    before, answers = server.metric(counted) or 0, []
    with server.connect() as connection:
        for request in [*requests, plain, {"id": "?"}]:
            connection.sendall(HEAD % 5000 + json.dumps(request).encode().ljust(5000))
            with HTTPResponse(connection) as response:
                response.begin()
                answers.append(json.loads(response.read()))
    assert answers.pop()["detail"].startswith("id: found '?'")
    assert answers == [predictor.predict(request) for request in [*requests, plain]]
    assert server.metric(counted) - before == str(answers).count("'label': 'red'")


def test_every_example_in_the_docs_works(server):
    assert "swagger" in server.get("/", follow_redirects=True).text
    paths = server.get("/openapi.json").json()["paths"]
    for path in ("/predict", "/graph/updates"):
        examples = paths[path]["post"]["requestBody"]["content"]["application/json"]["examples"].values()
        assert {server.post(path, json=example["value"]).status_code for example in examples} == {200}


def test_models_are_described_and_sampled(server):
    assert server.get("/health/ready").status_code == 200
    (listed,) = server.get("/models").json()["models"]
    assert (listed["name"], listed["version"], listed["nodes"], listed["edges"]) == ("tiny", 1, 5, 3)
    assert server.get("/models/tiny").json()["classes"] == ["red", "blue"]
    assert server.get("/models/other").status_code == 404
    nodes = server.get("/models/tiny/samples?count=9").json()["nodes"]
    assert sorted(node["id"] for node in nodes) == sorted(OWN)
    assert server.predict(nodes=nodes).status_code == 200
    assert "count" in server.get("/models/tiny/samples?count=0").json()["detail"]


def test_metrics_show_drift_and_the_graph(server):
    series = [
        'onehop_unknown_neighbors_total{model="tiny"}',
        'onehop_predictions_total{class="red",model="tiny"}',
    ]
    before = [server.metric(name) or 0 for name in series]
    server.predict(features=[9, 0], neighbors=["x", "y"])
    assert [server.metric(name) for name in series] == [before[0] + 2, before[1] + 1]
    assert server.metric('onehop_training_class_share{class="blue"') == 0.75
    assert server.metric("onehop_graph_nodes") == 5
    assert server.metric('onehop_batch_nodes_bucket{le="1.0"') > 0


def test_logs_hold_no_values(server):
    server.predict(features=[0.123456, "secret"])
    server.update(nodes=[{"id": "a", "label": "secret"}])
    assert "secret" not in server.log.read_text()
    assert {"device", "serving", "listening"} <= {event["event"] for event in server.events()}


def test_no_generated_request_breaks_the_schema(tmp_path):
    make_bundle(tmp_path / "models")
    (tmp_path / "schemathesis.toml").write_text(
        '[parameters]\n"path.name" = "tiny"\n'
        '[checks.not_a_server_error]\nexpected-statuses = ["2xx", "4xx", "503"]\n'
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with serving(tmp_path) as server:
        run = subprocess.run(
            [
                *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.base_url}/openapi.json"),
                *("--checks", checks, "--seed", "1", "--max-examples", "15", "--phases", "examples,fuzzing"),
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stdout
        assert server.metric('onehop_requests_total{route="/predict",status="200"}') > 0
        assert "error" not in {event["level"] for event in server.events()}
