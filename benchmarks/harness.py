"""What the HTTP benchmarks share: a server pinned to one core, and wrk on another. Linux only.

with serve(onehop_serve(models), probe=bodies[0]) as server:
    run = wrk(server.url + "/predict", bodies, connections=32, seconds=2)
"""

import json
import math
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

ONEHOP = str(Path(sys.executable).with_name("onehop"))
SERVER_CORE, CLIENT_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "onehop", "benchmarks")
JSON = {"Content-Type": "application/json"}


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    first_answer_s: float  # from starting the process to the first 200

    def resident_mb(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


@dataclass(frozen=True)
class Run:
    requests: int
    seconds: float
    failed: int  # socket errors, time-outs and answers other than 200
    p50_us: int
    p99_us: int

    @property
    def per_second(self) -> float:
        return self.requests / self.seconds


def onehop_serve(models: Path, *options: str) -> list[str]:
    """The command for `serve` that starts OneHop."""
    return [ONEHOP, "serve", "--models", str(models), "--device", "cpu", "--port", "{port}", *options]


def pinned(command: Sequence[str], cores: Iterable[int]) -> list[str]:
    return ["taskset", "--cpu-list", ",".join(map(str, cores)), *command]


@contextmanager
def serve(
    command: Sequence[str],
    *,
    probe: bytes | None = None,
    path: str = "/predict",
    headers: Mapping[str, str] | None = None,
    env: Mapping[str, str] | None = None,
    cores: Iterable[int] = (SERVER_CORE,),
    patience_s: float = 60,
    not_yet: Collection[int] = (503,),
    cwd: Path | None = None,
) -> Generator[Server]:
    """Run `command`, with "{port}" in it replaced by a free loopback port and with an empty state folder.

    Yields once POSTing `probe` to `path` gets a 200, or /health/ready does if there is no probe. Until then,
    any status outside `not_yet` ends the benchmark.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    request = ("GET", "/health/ready", None) if probe is None else ("POST", path, probe)
    with tempfile.TemporaryDirectory() as state, tempfile.TemporaryFile("w+") as log:
        # The caller's own ONEHOP_* settings would change what is measured.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("ONEHOP_")}
        started = time.perf_counter()
        process = subprocess.Popen(
            pinned([part.replace("{port}", str(port)) for part in command], cores),
            env={**inherited, "ORT_DISABLE_TELEMETRY": "1", "ONEHOP_STATE": state, **(env or {})},
            cwd=cwd,
            stdout=log,
            stderr=log,
        )
        try:
            while (status := _status(port, *request, {**JSON, **(headers or {})})) != 200:
                starting = status in (None, *not_yet) and process.poll() is None
                if not starting or time.perf_counter() - started > patience_s:
                    log.seek(0)
                    sys.exit(f"{' '.join(command)} gave no 200 (last status: {status})\n{log.read()}")
                time.sleep(0.01)
            yield Server(f"http://127.0.0.1:{port}", process.pid, time.perf_counter() - started)
        finally:
            process.terminate()
            try:
                process.wait(patience_s)
            finally:
                process.kill()


def _status(port: int, method: str, path: str, body: bytes | None, headers: dict[str, str]) -> int | None:
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request(method, path, body, headers)
        return connection.getresponse().status
    except OSError:
        return None
    finally:
        connection.close()


def wrk(
    url: str,
    bodies: Sequence[bytes],
    *,
    connections: int,
    seconds: float,
    headers: Mapping[str, str] | None = None,
    check: bool = True,
) -> Run:
    """POST `bodies`, text or binary, in rotation. With `check`, anything but a 200 ends the benchmark."""
    if shutil.which("wrk") is None:
        sys.exit("This benchmark needs wrk. On Debian or Ubuntu: apt-get install wrk")
    command = ["wrk", "-t1", f"-c{connections}", f"-d{math.ceil(seconds)}s", "--timeout", "10s"]
    for name, value in {**JSON, **(headers or {})}.items():
        command += ["-H", f"{name}: {value}"]
    with tempfile.NamedTemporaryFile() as file:
        file.writelines(b"%d\n%b" % (len(body), body) for body in bodies)
        file.flush()
        command += ["-s", str(Path(__file__).with_name("rotate.lua")), url, "--", file.name]
        output = _run_for(pinned(command, [CLIENT_CORE]), seconds)
    run = Run(**json.loads(output.splitlines()[-1]))
    if check and (run.failed or not run.requests):
        sys.exit(f"{url}: {run.failed} of {run.requests} requests failed\n{output}")
    return run


def _run_for(command: list[str], seconds: float) -> str:
    """wrk counts in whole seconds, but an interrupt ends it in good order at its next tick, of 0.1 s."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        if seconds % 1 and process.stdout.readline():
            time.sleep(max(0.05, seconds - 0.05))
            process.send_signal(signal.SIGINT)
        output = process.stdout.read()
    if process.returncode:
        sys.exit(f"wrk ended with status {process.returncode}\n{output}")
    return output


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table whose first column is text and whose others are figures."""
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, rule, *rows])
