"""The HTTP routes, on one kept connection. The server has one core, and this client another."""

import sys
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection
from itertools import cycle
from typing import Any

import numpy as np
import orjson
from comparison.wire import binary_bodies
from harness import JSON, onehop_serve, serve

from onehop.core.bundle import read_manifest

from .setting import Setting
from .stopwatch import Stopwatch

_WRITES = 4
"""How many different bodies time a write, since one that is sent again may have nothing to do."""


class _Client:
    def __init__(self, connection: HTTPConnection, watch: Stopwatch) -> None:
        self._connection, self._watch = connection, watch

    def get(self, path: str, amount: str = "", name: str = "") -> None:
        self._watch.time(f"GET {name or path}", lambda: self.send("GET", path), amount)

    def post(
        self, path: str, what: str, *bodies: Any, amount: str = "", headers: Mapping[str, str] = JSON
    ) -> None:
        """One body is sent again and again, and each of several once."""
        encoded = cycle([body if isinstance(body, bytes) else orjson.dumps(body) for body in bodies])
        most = len(bodies) if len(bodies) > 1 else 200
        name = f"POST {path}, {what}".removesuffix(", ")
        self._watch.time(name, lambda: self.send("POST", path, next(encoded), headers), amount, most)

    def send(
        self, method: str, path: str, body: bytes | None = None, headers: Mapping[str, str] = JSON
    ) -> None:
        self._connection.request(method, path, body, headers)
        response = self._connection.getresponse()
        answer = response.read()
        if response.status != 200:
            sys.exit(f"{method} {path}: status {response.status}, {answer[:500]!r}")


def measure(setting: Setting, watch: Stopwatch) -> None:
    probe = orjson.dumps({"model": "table", **setting.nodes(1)[0]})
    start: dict[str, Any] = {"probe": probe, "env": {"ONEHOP_STATE": str(setting.state)}}
    with (
        serve(onehop_serve(setting.models), **start) as server,
        closing(HTTPConnection(server.url.removeprefix("http://"))) as connection,
    ):
        watch.note("onehop serve, to its first answer", "", server.first_answer_s)
        client = _Client(connection, watch)
        for part in (_predictions, _tensors, _whole_graphs, _reads, _writes):
            part(setting, client)
    with serve(onehop_serve(setting.models), **start) as server:
        watch.note("onehop serve, again after those writes", "", server.first_answer_s)


def _predictions(setting: Setting, client: _Client) -> None:
    def post(what: str, body: dict[str, Any], amount: str = "") -> None:
        client.post("/predict", what, {"model": "table", **body}, amount=amount)

    (node,), count = setting.nodes(1), 100 * setting.scale
    post("raw columns", node)
    post("an id", {"id": node["id"]})
    options = {"top_k": 3, "coverage": 0.9, "explain": True}
    for key, value in options.items():
        post(key, node | {key: value})
    listed, amount = node | {"neighbors": setting.ids(10 * count)}, f"{10 * count:,} neighbors"
    post("listed neighbors", listed, amount)
    post("listed neighbors, weighted", listed | {"neighbor_weights": [1.5] * 10 * count}, amount)
    post("listed neighbors, explain", listed | {"explain": True}, amount)
    post("unknown neighbors", node | {"neighbors": [f"absent-{at}" for at in range(10 * count)]}, amount)
    nodes, amount = setting.nodes(count), f"{count:,} nodes"
    post("a batch of raw columns", {"nodes": nodes}, amount)
    stored = [{"id": each["id"]} for each in nodes]
    post("a batch of ids", {"nodes": stored}, amount)
    for key, value in options.items():
        post(f"a batch of ids, {key}", {"nodes": stored, key: value}, amount)
    linked = [each | {"neighbors": setting.ids(10, at)} for at, each in enumerate(nodes)]
    post("a batch with 10 listed neighbors each", {"nodes": linked}, amount)


def _tensors(setting: Setting, client: _Client) -> None:
    path, count = "/v2/models/table/infer", 100 * setting.scale
    ids, amount = setting.ids(count), f"{count:,} nodes"
    x = np.random.default_rng(0).random((count, read_manifest(setting.models / "table" / "1").features.width))
    by_id = {"name": "id", "datatype": "BYTES", "shape": [count], "data": ids}
    features = {"name": "features", "datatype": "FP32", "shape": x.shape, "data": x.round(3).ravel().tolist()}
    client.post(path, "an id", {"inputs": [by_id | {"shape": [1], "data": ids[:1]}]})
    client.post(path, "ids", {"inputs": [by_id]}, amount=amount)
    client.post(path, "JSON tensors", {"inputs": [by_id, features]}, amount=amount)
    bodies, headers = binary_bodies([{"features": x.astype(np.float32), "id": ids}])
    client.post(path, "binary tensors", *bodies, amount=amount, headers=headers)


def _whole_graphs(setting: Setting, client: _Client) -> None:
    nodes, count, model = 20 * setting.scale, 100 * setting.scale, {"model": "graphs"}
    client.post("/predict/graph", "one", model | setting.graphs(1, nodes)[0], amount=f"{nodes} nodes")
    client.post(
        "/predict/graph", "a batch", model | {"graphs": setting.graphs(count)}, amount=f"{count} graphs"
    )


def _reads(setting: Setting, client: _Client) -> None:
    for path in ("/health/live", "/health/ready", "/models", "/models/table", "/metrics", "/openapi.json"):
        client.get(path)
    for path in ("/docs", "/v2", "/v2/health/ready", "/v2/models/table"):
        client.get(path)
    count = 100 * setting.scale
    client.get(f"/models/table/samples?count={count}", f"{count:,} nodes", "/models/table/samples")
    client.get(f"/graph/nodes/{setting.ids(1)[0]}?model=table", name="/graph/nodes/{id}")


def _writes(setting: Setting, client: _Client) -> None:
    def post(what: str, bodies: list[dict[str, Any]], amount: str = "") -> None:
        client.post("/graph/updates", what, *({"model": "table", **body} for body in bodies), amount=amount)

    count, turns = 100 * setting.scale, range(_WRITES)
    nodes, amount = setting.nodes(count), f"{count:,} nodes"
    post("one node", [{"nodes": [node | {"id": f"single-{at}"}]} for at, node in enumerate(nodes[:100])])
    new = [[node | {"id": f"new-{turn}-{at}"} for at, node in enumerate(nodes)] for turn in turns]
    post("new nodes", [{"nodes": each} for each in new], amount)
    labels = [[{"id": name, "label": "class 0"} for name in setting.ids(count, turn)] for turn in turns]
    post("labels", [{"nodes": each} for each in labels], amount)
    edges = [np.reshape(setting.ids(20 * count, turn), (-1, 2)).tolist() for turn in turns]
    post("new edges", [{"add_edges": each} for each in edges], f"{10 * count:,} edges")
    post("removed edges", [{"remove_edges": each} for each in edges[:2]], f"{10 * count:,} edges")
    spared = {node["id"] for node in setting.nodes(10 * count)}
    gone = [name for name in setting.ids(10 * count, _WRITES) if name not in spared]
    post("removed nodes", [{"remove_nodes": gone[turn * count :][:count]} for turn in turns], amount)
    # It comes after the writes, since each version that is loaded applies them all.
    client.post("/predict", "an earlier version", {"model": "table", "version": 1, **nodes[0]})
    client.post("/models/table/pin", "", {})
    client.post("/models/table/unpin", "", {})
    client.post("/models/table/promote", "another version", {"version": 1}, {"version": 2})
