"""Real servers on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx

ONEHOP = [sys.executable, "-c", "from onehop.cli.main import main; main()"]
HEAD = (
    b"POST /predict HTTP/1.1\r\nhost: localhost\r\n"
    b"content-type: application/json\r\ncontent-length: %d\r\n\r\n"
)


def eventually(check, seconds=30):
    """Poll until `check` returns something true."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def onehop(root, *arguments):
    return subprocess.run([*ONEHOP, *arguments], cwd=root, capture_output=True, text=True, timeout=120)


class Server(httpx.Client):
    process: subprocess.Popen

    def events(self):
        return [json.loads(line) for line in self.log.read_text().splitlines() if line.endswith("}")]

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.base_url.port), timeout=30)

    def predict(self, **request):
        return self.post("/predict", json=request)

    def update(self, **request):
        return self.post("/graph/updates", json=request)

    def red(self, node, **options):
        return self.predict(id=node, **options).raise_for_status().json()["probabilities"]["red"]

    def metric(self, series):
        lines = self.get("/metrics", headers={"connection": "close"}).text.splitlines()
        return next((float(line.split()[-1]) for line in lines if line.startswith(series)), None)


@contextmanager
def serving(root, *options, **env):
    """`onehop serve` in `root`, which holds models/ and state/. Keywords become ONEHOP_* variables."""
    variables = {f"ONEHOP_{key.upper()}": str(value) for key, value in ({"drain_seconds": 0} | env).items()}
    with Server(timeout=30, trust_env=False) as server:
        server.log = root / "server.log"
        with server.log.open("w") as log:
            server.process = subprocess.Popen(
                [*ONEHOP, "serve", "--port", "0", *options],
                cwd=root,
                env=os.environ | variables,
                stderr=log,
                start_new_session=True,
            )

        def live():
            assert server.process.poll() is None, server.log.read_text()
            events = server.events()
            urls = [event["url"] for event in events if "url" in event]
            started = {event["pid"] for event in events if event["event"] == "serving"}
            if urls and len(started) >= int(env.get("workers", 1)):
                server.base_url = urls[0]
                with suppress(httpx.TransportError):
                    return server.get("/health/live")

        try:
            eventually(live, 60)
            yield server
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.process.pid, 9)
            server.process.wait()
