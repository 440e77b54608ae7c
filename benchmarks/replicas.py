"""What sharing the update log through Redis costs, and how soon replicas agree.

    python benchmarks/replicas.py

Writes replace a Cora node's dense features. The replica written to has one core; Redis, a second replica and
the client share another. Redis runs on loopback with the settings of deploy/, so a network adds to all of it.
"""

import argparse
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Generator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import redis
from cora import cora_bodies, cora_models
from harness import CLIENT_CORE, JSON, markdown, onehop_serve, pinned, serve, wrk

LOG_SERVER = Path(__file__).parent.parent / "deploy/kubernetes/log-server.sh"
TRIALS = 300


@contextmanager
def log_server() -> Generator[tuple[str, subprocess.Popen[bytes]]]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = pinned(["sh", str(LOG_SERVER), "--bind", "127.0.0.1", "--port", str(port)], [CLIENT_CORE])
    env = os.environ | {"REDISCLI_AUTH": ""}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL) as process,
    ):
        try:
            while process.poll() is None:
                with suppress(redis.ConnectionError), redis.Redis("127.0.0.1", port) as client:
                    client.ping()
                    break
            yield f"redis://127.0.0.1:{port}", process
        finally:
            process.kill()


def timed(connection: HTTPConnection, path: str, body: Any = None, status: int = 200) -> tuple[Any, float]:
    began = time.perf_counter()
    connection.request("GET" if body is None else "POST", path, body, JSON)
    response = connection.getresponse()
    answer = json.loads(response.read())
    if response.status != status:
        raise SystemExit(f"{path}: {response.status} {answer}")
    return answer, time.perf_counter() - began


def spread(seconds: list[float]) -> str:
    return f"{median(seconds) * 1e3:.2f} / {quantiles(seconds, n=100)[98] * 1e3:.2f} ms"


def writing(url: str, writes: list[bytes], seconds: float) -> list[str]:
    alone = wrk(url + "/graph/updates", writes, connections=1, seconds=seconds)
    crowd = wrk(url + "/graph/updates", writes, connections=32, seconds=seconds)
    return [f"{alone.p50_us / 1e3:.2f} / {alone.p99_us / 1e3:.2f} ms", f"{crowd.per_second:,.0f}"]


def converging(writer: HTTPConnection, reader: HTTPConnection, writes: list[bytes]) -> list[str]:
    unasked, asked = [], []
    for body in writes[:TRIALS]:
        node = json.loads(body)["nodes"][0]["id"]
        version = timed(writer, "/graph/updates", body)[0]["graph_version"]
        acknowledged = time.perf_counter()
        while timed(reader, "/models")[0]["models"][0]["graph_version"] < version:
            pass
        unasked.append(time.perf_counter() - acknowledged)
        version = timed(writer, "/graph/updates", body)[0]["graph_version"]
        asked.append(timed(reader, "/predict", json.dumps({"id": node, "min_graph_version": version}))[1])
    return [spread(unasked), spread(asked)]


def measure(models: Path, seconds: float) -> str:
    reads = cora_bodies()
    writes = [b'{"nodes":[%b]}' % body for body in reads]
    with serve(onehop_serve(models)) as single:
        folder = writing(single.url, writes, seconds)
    with log_server() as (state, process):
        command = onehop_serve(models, "--state", state)
        with (
            serve(command) as first,
            serve(command, cores=[CLIENT_CORE]) as second,
            closing(HTTPConnection(first.url.removeprefix("http://"))) as writer,
            closing(HTTPConnection(second.url.removeprefix("http://"))) as reader,
        ):
            os.sched_setaffinity(0, {CLIENT_CORE})
            converged = converging(writer, reader, writes)
            up = wrk(first.url + "/predict", reads, connections=32, seconds=seconds).per_second
            process.send_signal(signal.SIGSTOP)
            hanging = wrk(first.url + "/predict", reads, connections=32, seconds=max(seconds, 2.5)).per_second
            refusal = timed(writer, "/graph/updates", writes[0], 503)[1]
            process.send_signal(signal.SIGCONT)
            for replica in (writer, reader):
                while "log_trouble" in timed(replica, "/models")[0]["models"][0]:
                    time.sleep(0.05)
            shared = writing(first.url, writes, seconds)
    rows = [
        ["Write at 1 connection, median / p99", folder[0], shared[0]],
        ["Writes/s at 32 connections", folder[1], shared[1]],
        ["From the acknowledgement until another replica shows the write, asking included", "", converged[0]],
        ["A prediction there, sent at once with `min_graph_version`", "", converged[1]],
        ["Predictions/s while Redis hangs, against while it is up", "", f"{hanging / up:.2f}x"],
        ["A write's 503, once the hang is noticed", "", f"{refusal * 1e3:.1f} ms"],
    ]
    return markdown(["Measure", "State folder", "Redis"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", type=Path, help="a repository for `cora` alone; trained if not there")
    parser.add_argument("--seconds", type=float, default=1.5, help="of each run of wrk")
    options = parser.parse_args()
    with cora_models(options.models) as models:
        print(measure(models, options.seconds))


if __name__ == "__main__":
    main()
