"""Running the app under uvicorn, in one process or several."""

import gc
import signal
import socket
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from ..core.device import choose_device
from ..core.errors import OneHopError
from .access import check_exposure
from .app import create_app
from .counters import shared_memory
from .events import LOG_CONFIG, note, warn
from .protocol import Protocol
from .settings import Settings

_IDLE_SECONDS = 75
"""Longer than load balancers' usual 60, so that they close an idle connection first."""


def serve(settings: Settings, on_start: Callable[[str], None] | None = None) -> None:
    """Serve until SIGTERM or Ctrl-C, then drain and return. `on_start` is given the server's URL."""
    check_exposure(settings)
    several = settings.workers > 1
    config = uvicorn.Config(
        partial(_start_worker, settings, shared_memory(settings.workers)),
        factory=True,
        workers=settings.workers,
        loop="uvloop",
        http=Protocol,
        ws="none",
        lifespan="on",
        log_config=LOG_CONFIG,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_lame_duck=settings.drain_seconds,  # pyright: ignore[reportArgumentType]
        timeout_graceful_shutdown=int(settings.request_timeout) + 5,
    )
    with _bind(settings) as listener:
        if several:
            choose_device(settings.device)
        else:
            config.load()
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        note("listening", url=url, workers=settings.workers)
        if on_start:
            on_start(url)
        if several:
            supervisor = Multiprocess(config, sockets=[listener])
            supervisor.run()
            if any(process.exitcode == STARTUP_FAILURE for process in supervisor.processes):
                raise OneHopError("a worker could not start; the lines above give the cause")
        else:
            # uvicorn drains and then raises the signal again, which would end the process with an error.
            for stop in (signal.SIGINT, signal.SIGTERM):
                signal.signal(stop, lambda *_: None)
            uvicorn.Server(config).run(sockets=[listener])


def _bind(settings: Settings) -> socket.socket:
    """Bound but not listening, so that connections are refused until the models are warm."""
    listener = socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        raise OneHopError(
            f"cannot listen on {settings.host} port {settings.port}: {error.strerror}. Try another --port."
        ) from error
    listener.set_inheritable(True)
    return listener


def _start_worker(settings: Settings, memory: Any) -> FastAPI:
    try:
        app = create_app(settings, memory)
    except OneHopError as error:
        if settings.workers == 1:
            raise
        warn("cannot start", reason=str(error))
        sys.exit(STARTUP_FAILURE)
    # Collections need not walk what start-up built, and a busy thread must hand the loop back soon.
    gc.freeze()
    gc.set_threshold(20_000)
    sys.setswitchinterval(0.001)
    # Once it has freed so large a block, glibc keeps smaller ones, so batches need not fault their pages in.
    bytes(8 << 20)
    return app
