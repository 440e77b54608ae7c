import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest
from running import HEAD, eventually, onehop, serving
from tiny import features, make_bundle

BODY = b'{"id": "a"}'
FRESH = {"connection": "close"}


@pytest.fixture
def root(tmp_path):
    make_bundle(tmp_path / "models")
    return tmp_path


def group_is_gone(server):
    states = subprocess.run(
        ["ps", "-o", "stat=", "-g", str(server.process.pid)], capture_output=True, text=True
    )
    return all(state.startswith("Z") for state in states.stdout.split())


def test_two_workers_act_as_one(root):
    with serving(root, workers=2) as server, ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda _: server.post("/predict", json={"id": "a"}, headers=FRESH), range(200))
        assert {answer.status_code for answer in answers} == {200}
        assert {server.metric('onehop_requests_total{route="/predict"') for _ in range(10)} == {200}
        for share in (0.1, 0.5, 0.9) * 5:
            server.update(nodes=[{"id": "a", "features": features(share, 1 - share)}]).raise_for_status()
            seen = pool.map(lambda _: server.post("/predict", json={"id": "b"}, headers=FRESH), range(8))
            assert [a.json()["probabilities"]["red"] for a in seen] == pytest.approx([0.1 + share / 2] * 8)
        server.process.terminate()
        assert server.process.wait(30) == 0
        eventually(lambda: group_is_gone(server))


def test_sigterm_finishes_requests_under_way(root):
    with serving(root) as server, server.connect() as first, server.connect() as second:
        first.sendall(HEAD % len(BODY) + BODY[:4])
        second.sendall(HEAD[:20])
        server.get("/health/live")
        server.process.terminate()

        def refuses_connections():
            try:
                server.connect().close()
            except ConnectionError:
                return True

        eventually(refuses_connections)
        first.sendall(BODY[4:])
        second.sendall(HEAD[20:] % len(BODY) + BODY)
        for connection in (first, second):
            assert connection.recv(4096).startswith(b"HTTP/1.1 200")
        assert server.process.wait(30) == 0


def test_excess_work_is_shed_while_liveness_answers(root):
    with serving(root, max_queue=4) as server, ExitStack() as stack:
        connections = [stack.enter_context(server.connect()) for _ in range(41)]
        server.get("/health/live", headers=FRESH)
        server.process.send_signal(signal.SIGSTOP)  # So that all the requests arrive in one turn.
        for connection in connections[1:]:
            connection.sendall(HEAD % len(BODY) + BODY)
        connections[0].sendall(b"GET /health/live HTTP/1.1\r\nhost: localhost\r\n\r\n")
        server.process.send_signal(signal.SIGCONT)
        statuses = [connection.recv(4096)[9:12] for connection in connections]
        assert (statuses[0], set(statuses[1:])) == (b"200", {b"200", b"503"})


def test_stalled_clients_are_dropped(root):
    starts = [
        b"",
        HEAD[:30],
        HEAD % 100 + b"{",
        HEAD % 1_000_000 + b" " * 500_000,
        HEAD[:30] + b"x" * 900_000,
    ]
    with serving(root, request_timeout=0.3) as server, ExitStack() as stack:
        connections = [stack.enter_context(server.connect()) for _ in starts]
        for connection, start in zip(connections, starts, strict=True):
            with suppress(ConnectionError):
                connection.sendall(start)
        for connection in connections:
            with suppress(ConnectionResetError):
                assert connection.recv(4096)[:12] in (b"", b"HTTP/1.1 400")
        assert server.predict(id="a").status_code == 200


def test_stalled_uploads_share_one_budget_and_leave_small_requests_alone(root):
    with serving(root, max_body_bytes=8_000_000) as server:

        def large():
            return server.post(
                "/predict", content=BODY + b" " * 3_000_000, headers={"content-type": "application/json"}
            )

        with ExitStack() as stack:
            for _ in range(30):
                stack.enter_context(server.connect()).sendall(HEAD % 8_000_000 + b" " * 2_000_000)
            eventually(lambda: large().status_code == 503)
            assert server.predict(id="a").status_code == 200
        eventually(lambda: large().status_code == 200)


def test_workers_do_not_outlive_a_killed_parent(root):
    with serving(root, workers=2) as server:
        server.process.kill()
        server.process.wait()
        assert eventually(lambda: group_is_gone(server))
        with pytest.raises(httpx.TransportError):
            server.get("/health/live")


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_broken_bundle_stops_the_start_by_name(root, workers):
    (root / "models/tiny/1/own.npy").unlink()
    run = onehop(root, "serve", "--port", "0", "--workers", workers)
    assert (run.returncode, "own.npy is missing" in run.stderr, "Traceback" in run.stderr) == (1, True, False)


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs /proc")
def test_importing_the_app_starts_nothing():
    script = "import os, sys, onehop.service.server\n"
    script += "print(len(os.listdir('/proc/self/task')), 'onnxruntime' in sys.modules)"
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    assert subprocess.check_output([sys.executable, "-c", script], text=True, env=env).split() == [
        "1",
        "False",
    ]
