"""A real Redis on loopback. TEST_REDIS_SERVER names another program to try, such as valkey-server."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

import pytest
from running import eventually

PROGRAM = os.environ.get("TEST_REDIS_SERVER", "redis-server")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class LogServer:
    def __init__(self, folder, options, password):
        import redis

        self.folder, self.port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis("127.0.0.1", self.port, password=password, retry=None, protocol=2)
        self._command = [PROGRAM, "--bind", "127.0.0.1", "--port", str(self.port), "--dir", folder]
        self._command += ["--save", "", "--appendonly", "yes", "--appendfsync", "always", *options]
        self._command += ["--requirepass", password] if password else []
        self._starting = redis.ConnectionError

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)

        def answers():
            assert self.process.poll() is None
            with suppress(self._starting):
                return self.client.ping()

        eventually(answers)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.client.close()

    def back_up(self, to):
        """Between writes, since the files are copied while it runs."""
        return shutil.copytree(self.folder, to)

    def restore(self, backup=None):
        """Come back with older data, or with none."""
        self.kill()
        shutil.rmtree(self.folder)
        if backup:
            shutil.copytree(backup, self.folder)
        self.start()


@contextmanager
def log_server(folder, *options, password=None):
    if "TEST_REDIS_SERVER" not in os.environ and not shutil.which(PROGRAM):
        pytest.skip("needs redis-server")
    server = LogServer(folder, options, password)
    try:
        server.start()
        yield server
    finally:
        if hasattr(server, "process"):
            server.kill()
