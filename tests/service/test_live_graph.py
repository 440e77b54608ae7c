import resource
import threading
from contextlib import suppress
from itertools import count

import httpx
import pytest
from pytest import approx  # noqa: PT013
from running import eventually, serving
from tiny import features, make_bundle

EVEN = features(0.5, 0.5)


@pytest.fixture
def root(tmp_path):
    make_bundle(tmp_path / "models", label_mode="replace")
    return tmp_path


def test_writes_move_the_neighbors_answers_and_survive_a_kill(root):
    with serving(root) as server:
        new = {"id": "x/y", "features": features(0.8, 0.2)}
        assert server.update(nodes=[new], add_edges=[["x/y", "b", 3]]).json() == {"graph_version": 1}
        assert server.red("b", min_graph_version=1) == approx(0.1 + (0.9 + 3 * 0.8) / 8)
        server.update(nodes=[{"id": "x/y", "label": "blue"}], remove_edges=[["b", "a"]], remove_nodes=[7])
        assert server.red("b") == approx(0.1)
    with serving(root) as server:
        assert [server.red("b"), server.red("c")] == approx([0.1, 0.65])
        assert server.get("/graph/nodes/7").status_code == 404
        assert server.get("/graph/nodes/x%2Fy").json() == {
            "id": "x/y",
            "features": approx(new["features"]),
            "label": "blue",
            "neighbors": ["b"],
            "neighbor_weights": [3],
            "degree": 1,
            "graph_version": 2,
        }
        server.update(nodes=[{"id": "x/y", "label": None}])
        assert server.red("b") == approx(0.5)


def test_a_bad_update_changes_nothing(root):
    good = {"id": "a", "features": EVEN}
    faults = [
        ({"add_edges": [["a", "nobody"]]}, 404, "add_edges[0]"),
        ({"add_edges": [["a", "b", 0]]}, 422, "add_edges[0][2]"),
        ({"add_edges": [["a"]]}, 422, "add_edges[0]"),
        ({"add_edges": ["ab"]}, 422, "add_edges[0]"),
        ({"add_edges": [["a", "b", "2"]]}, 422, "add_edges[0][2]"),
        ({"add_edges": [["a", "b"]], "remove_edges": [["b", "a"]]}, 422, "also removes"),
        ({"add_edges": [["a", "b"]], "remove_nodes": ["b"]}, 422, "also removes"),
        ({"add_edges": [["a", "b"]] * 11}, 413, "at most 10"),
        ({"remove_nodes": ["a"]}, 422, "twice"),
        ({"nodes": [good, {"id": "typo", "label": "red"}]}, 404, "nodes[1].id"),
        ({"nodes": [good, {"id": "b", "label": "green"}]}, 422, "nodes[1].label"),
        ({"nodes": [good, {"id": "b", "features": [1]}]}, 422, "nodes[1].features"),
        ({"nodes": [good, {"features": EVEN}]}, 422, "nodes[1].id"),
        ({"edges": []}, 422, "unknown key"),
    ]
    with serving(root, max_neighbors=10) as server:
        for fault, status, words in faults:
            answer = server.update(**{"nodes": [good]} | fault)
            assert (answer.status_code, words in answer.json()["detail"]) == (status, True), answer.text
        assert server.red("a") == approx(0.6)
        assert server.update(remove_nodes=["nobody"]).json() == {"graph_version": 1}


def test_no_acknowledged_write_is_lost_to_a_kill_during_compaction(root):
    acknowledged = []

    def write(server, prefix):
        with suppress(httpx.TransportError):
            for number in count():
                names = [f"{prefix}-{number}-{at}" for at in range(10)]
                server.update(nodes=[{"id": name, "features": EVEN} for name in names]).raise_for_status()
                acknowledged.extend(names)

    for attempt, sign in enumerate(["head", "snapshot.jsonl"]):
        with serving(root, compact_bytes=1 << 16) as server:
            writer = threading.Thread(target=write, args=(server, attempt))
            writer.start()
            eventually(lambda sign=sign: len(acknowledged) > 500 and (root / "state/tiny" / sign).exists())
            server.process.kill()
            writer.join()
    with serving(root, max_batch=len(acknowledged), compact_bytes=1 << 16) as server:
        assert server.predict(nodes=[{"id": name} for name in acknowledged]).status_code == 200
        eventually(
            lambda: server.metric("onehop_log_bytes") < (root / "state/tiny/snapshot.jsonl").stat().st_size
        )


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_refuses_writes_and_reads_go_on(root):
    with serving(root) as server:
        server.update(remove_nodes=["c"]).raise_for_status()
        unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (8192, unlimited[1]))
        refused = server.update(remove_nodes=["b"])
        assert (refused.status_code, "disk" in refused.json()["detail"]) == (503, True)
        assert server.red("a") == approx(0.55)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
        assert server.update(remove_nodes=["b"]).json() == {"graph_version": 2}
        assert server.red("a") == approx(0.9)
