"""Request bodies: made from the served model's own nodes, or read from a file."""

from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

import orjson

from ...core.errors import InputError, TooLargeError
from .target import Target

MAX_FILE_BYTES = 1 << 30

Node = dict[str, Any]


def _sparse(node: Node) -> Node:
    features = node["features"]
    if not isinstance(features, list):
        raise InputError("the shape is sparse, but this model takes named columns; use --shape features")
    indices = [index for index, value in enumerate(features) if value]
    values = [features[index] for index in indices]
    return {"id": node["id"], "sparse_features": {"indices": indices, "values": values}}


SHAPES: dict[str, Callable[[Node], Node]] = {
    "features": lambda node: {"id": node["id"], "features": node["features"]},
    "id": lambda node: {"id": node["id"]},
    "new": lambda node: {"features": node["features"], "neighbors": node["neighbors"]},
    "sparse": _sparse,
}
MIXED = ("features", "id", "new")


def sample_bodies(
    target: Target, shape: str = "features", batch: int = 1, model: str | None = None, count: int = 1000
) -> list[bytes]:
    """Bodies that between them hold `count` stored nodes or sample graphs, `batch` to a body.

    For a model of whole graphs, the target is pointed at their route.
    """
    tasks = {served["name"]: served.get("task", "") for served in target.get_list("/models", "models")}
    name = next(iter(tasks)) if model is None and len(tasks) == 1 else model
    if name is None or name not in tasks:
        raise InputError(f"{target.base} serves the models {sorted(tasks)}; choose one with --model")
    field = "graphs" if tasks[name].startswith("graph-") else "nodes"
    stored = target.get_list(f"/models/{quote(name, safe='')}/samples?count={count}", field)
    if not stored:
        raise InputError(f"the model {name!r} has no stored {field} to sample; give --requests FILE")

    if field == "nodes":
        shapes = cycle(MIXED if shape == "mixed" else [shape])
        stored = [SHAPES[next(shapes)](node) for node in stored]
    elif shape != "features":
        raise InputError(f"the model {name!r} answers for whole graphs, so --shape does not apply")
    elif target.route == "/predict":
        target.route = "/predict/graph"
    items, options = cycle(stored), {} if model is None else {"model": model}
    return [
        orjson.dumps((next(items) if batch == 1 else {field: list(islice(items, batch))}) | options)
        for _ in range(0, len(stored), batch)
    ]


def read_bodies(path: Path) -> list[bytes]:
    """The bodies in a JSON Lines file, as they are written there."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise TooLargeError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB; replay its first lines instead")
    bodies = []
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(file, 1):
            if not (text := line.strip()):
                continue
            try:
                problem = None if isinstance(orjson.loads(text), dict) else "not an object"
            except orjson.JSONDecodeError as error:
                problem = error.msg
            if problem:
                raise InputError(f"{path}, line {number}: {problem}; expected one JSON object a line")
            bodies.append(text.encode())
    if not bodies:
        raise InputError(f"{path} is empty; expected one JSON object a line")
    return bodies
