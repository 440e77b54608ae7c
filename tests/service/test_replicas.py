"""Real replicas around a real log server. Each has its own folder, and only the models are shared."""

import signal
import threading
import time
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

import httpx
import pytest
from log_server import log_server
from pytest import approx  # noqa: PT013
from running import eventually, onehop, serving
from tiny import OWN, features, make_bundle

PASSWORD = "open-sesame"
EVEN = features(0.5, 0.5)


class Fleet(ExitStack):
    def __init__(self, root):
        super().__init__()
        self.root, self._names = root, count()
        make_bundle(root / "models")
        self.log = self.enter_context(log_server(root / "redis", password=PASSWORD))
        self.url = self.log.url.replace("//", f"//:{PASSWORD}@")

    def start(self, **env):
        folder = self.root / f"replica-{next(self._names)}"
        folder.mkdir()
        return self.enter_context(serving(folder, models=self.root / "models", state=self.url, **env))


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as fleet:
        yield fleet


def written(replica, **update):
    """Its version, once the replica takes it."""
    return eventually(lambda: replica.update(**update).json().get("graph_version"), 60)


def test_replicas_converge_through_kills_trimming_and_a_restart_of_the_log(fleet):
    replicas = [fleet.start(compact_bytes=1 << 16) for _ in range(2)]
    acknowledged, stop = {}, threading.Event()

    def write(lane):
        for number in count():
            if stop.wait(0.1):
                return
            names = [f"{lane}-{number}-{at}" for at in range(20)]
            nodes = [{"id": name, "features": features(0.1 + number % 8 / 10, 0.5)} for name in names]
            with suppress(httpx.TransportError):
                answer = replicas[lane].update(nodes=nodes, add_edges=[[names[0], "a"]])
                if answer.status_code == 200:
                    acknowledged[names[0]] = answer.json()["graph_version"]

    def more_writes():
        before = len(acknowledged)
        eventually(lambda: len(acknowledged) > before + 5, 60)

    writers = [threading.Thread(target=write, args=(lane,)) for lane in range(2)]
    for writer in writers:
        writer.start()
    try:
        more_writes()
        replicas[0].process.kill()
        replicas[0] = fleet.start(compact_bytes=1 << 16)
        eventually(lambda: int(fleet.log.client.hget("onehop:{tiny}:meta", "floor")), 120)
        replicas.append(fleet.start())

        fleet.log.kill()
        for replica in replicas:
            assert replica.update(remove_nodes=["b"]).status_code == 503
            assert replica.red("b") == approx(0.55)
            assert replica.get("/health/ready").status_code == 200
        fleet.log.start()
        more_writes()
    finally:
        stop.set()
        for writer in writers:
            writer.join()

    last = written(replicas[2], remove_nodes=["c"])
    assert len(set(acknowledged.values())) == len(acknowledged)
    asked = [{"id": name} for name in ("a", "b", "7", *acknowledged)]
    views = []
    for replica in replicas:
        eventually(lambda replica=replica: replica.get("/models/tiny").json()["graph_version"] == last, 60)
        answers = replica.predict(nodes=asked).raise_for_status().json()["predictions"]
        assert acknowledged.keys() <= set(replica.get("/graph/nodes/a").json()["neighbors"])
        views.append([replica.get("/models/tiny").json()["nodes"], *(one["confidence"] for one in answers)])
    assert views[1:] == [approx(views[0], abs=1e-6)] * 2
    assert [path.name for path in fleet.root.glob("replica-*/*")] == ["server.log"] * 4


def test_a_client_may_go_from_one_replica_to_another(fleet, monkeypatch):
    first, second = fleet.start(), fleet.start()
    for number in range(30):
        # The second is paused, so that it has yet to hear of the write when the next request arrives.
        second.process.send_signal(signal.SIGSTOP)
        version = written(first, nodes=[{"id": f"n{number}", "features": EVEN}])
        threading.Timer(0.01, second.process.send_signal, [signal.SIGCONT]).start()
        if number % 3 == 0:
            assert second.red(f"n{number}", min_graph_version=version) == approx(0.5)
        elif number % 3 == 1:
            second.get(f"/graph/nodes/n{number}?min_graph_version={version}").raise_for_status()
        else:
            assert second.update(add_edges=[[f"n{number}", "n0"]]).status_code != 404
    assert "graph is at" in second.predict(id="a", min_graph_version=999).json()["detail"]
    assert second.update(add_edges=[["nobody", "a"]]).status_code == 404

    # The choice of version, and the commands.
    make_bundle(fleet.root / "models", gamma=1)
    eventually(lambda: all(replica.predict(id="a").json()["version"] == 2 for replica in (first, second)))
    monkeypatch.setenv("ONEHOP_STATE", fleet.url)
    rollback = onehop(fleet.root, "rollback", "tiny")
    eventually(lambda: all(replica.predict(id="a").json()["version"] == 1 for replica in (first, second)))
    second.post("/models/tiny/pin", json={"version": 2}).raise_for_status()
    eventually(lambda: first.get("/models/tiny").json()["pinned"])
    assert "tiny 2: serves (pinned)" in onehop(fleet.root, "models").stdout
    export = onehop(fleet.root, "export", "--out", "tables")
    assert f"Wrote {len(OWN) + 30} nodes" in export.stdout + export.stderr
    assert int(fleet.log.client.hget("onehop:{tiny}:meta", "exported")) >= version
    assert not (fleet.root / "state").exists()

    shown = [rollback.stdout, first.log.read_text(), first.get("/models/tiny").text]
    with suppress(FileNotFoundError):
        shown.append(Path(f"/proc/{first.process.pid}/cmdline").read_text())
    assert fleet.log.url in rollback.stdout
    assert PASSWORD not in "".join(shown)


def test_reads_go_on_while_the_log_hangs_or_has_lost_its_data(fleet):
    replica = fleet.start()
    make_bundle(fleet.root / "models", gamma=1)
    replica.post("/models/tiny/pin", json={"version": 1}).raise_for_status()
    version = written(replica, remove_nodes=["c"])

    fleet.log.process.send_signal(signal.SIGSTOP)
    answers, reads = [], 0
    stuck = threading.Thread(target=lambda: answers.append(replica.update(remove_nodes=["b"])))
    stuck.start()
    while stuck.is_alive():
        assert replica.red("a", min_graph_version=version) == approx(0.55)
        reads += 1
        time.sleep(0.01)
    assert (answers[0].status_code, reads > 5) == (503, True)
    assert "nothing was changed" in replica.update(remove_nodes=["b"]).json()["detail"]
    assert replica.predict(id="a", min_graph_version=version + 1).status_code == 503
    assert (replica.metric("onehop_log_up"), replica.get("/health/ready").status_code) == (0, 200)
    fleet.log.process.send_signal(signal.SIGCONT)
    # The write that was given up on was still in the server's socket, and must not land now.
    written(replica, remove_nodes=["alone"])
    assert (replica.red("a"), replica.metric("onehop_log_up")) == (approx(0.55), 1)

    backup = fleet.log.back_up(fleet.root / "backup")
    fleet.log.restore(None)
    eventually(
        lambda: "lost acknowledged writes" in replica.get("/models/tiny").json().get("log_trouble", "")
    )
    assert replica.update(remove_nodes=["b"]).status_code == 503
    time.sleep(1.5)  # A scan of the repository, which must not take the missing pin for a lifted one.
    assert (replica.red("a"), replica.predict(id="a").json()["version"]) == (approx(0.55), 1)
    fleet.log.restore(backup)
    written(replica, remove_nodes=["b"])
    assert replica.red("a") == approx(0.9)
    assert PASSWORD not in replica.log.read_text()
