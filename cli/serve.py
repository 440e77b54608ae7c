"""`onehop serve`."""

import os
from typing import Annotated, Any

import typer

from ..service.settings import Settings
from .options import MODELS, STATE, Device, Models, State


def _option(name: str, text: str, **limits: Any) -> Any:
    return typer.Option(envvar=f"ONEHOP_{name}", help=text, **limits)


def serve(
    models: Models = MODELS,
    state: State = STATE,
    host: Annotated[str, _option("HOST", "Any address but loopback needs a key or --open.")] = Settings.host,
    port: Annotated[int, _option("PORT", "0 takes a free one.", min=0, max=65535)] = Settings.port,
    workers: Annotated[int, _option("WORKERS", "Processes; one for each core.", min=1)] = Settings.workers,
    device: Device = "auto",
    read_key: Annotated[str | None, _option("READ_KEY", "Allows reads. Prefer the variable.")] = None,
    write_key: Annotated[
        str | None, _option("WRITE_KEY", "Allows reads and writes. Prefer the variable.")
    ] = None,
    open: Annotated[bool, _option("OPEN", "Serve beyond loopback with no key.")] = False,
    allowed_hosts: Annotated[
        str, _option("ALLOWED_HOSTS", "Comma-separated names that a server with no key answers to.")
    ] = "",
    max_body_bytes: Annotated[
        int, _option("MAX_BODY_BYTES", "A request's size, once decompressed.", min=1)
    ] = Settings.max_body_bytes,
    max_batch: Annotated[int, _option("MAX_BATCH", "Nodes in one request.", min=1)] = Settings.max_batch,
    max_neighbors: Annotated[
        int, _option("MAX_NEIGHBORS", "Neighbors listed in one request, or edges in one update.", min=0)
    ] = Settings.max_neighbors,
    max_queue: Annotated[
        int, _option("MAX_QUEUE", "Requests that may wait in a worker before it answers 503.", min=1)
    ] = Settings.max_queue,
    request_timeout: Annotated[
        float, _option("REQUEST_TIMEOUT", "Seconds to send a request, or to read its answer.", min=0.1)
    ] = Settings.request_timeout,
    drain_seconds: Annotated[
        float, _option("DRAIN_SECONDS", "Seconds of serving on after SIGTERM.", min=0)
    ] = Settings.drain_seconds,
    compact_bytes: Annotated[
        int, _option("COMPACT_BYTES", "The least size at which an update log is compacted.", min=1 << 16)
    ] = Settings.compact_bytes,
    metrics: Annotated[bool, _option("METRICS", "Count requests for /metrics.")] = True,
) -> None:
    """Serve the model repository over HTTP."""
    given: dict[str, Any] = dict(locals(), allowed_hosts=tuple(allowed_hosts.replace(",", " ").split()))
    # A request's few small products gain nothing from BLAS threads, which spin while they wait.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from ..service.server import serve as run

    run(Settings(**given))
