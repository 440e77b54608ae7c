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
    """/predict bodies that between them hold `count` stored nodes, `batch` to a body."""
    names = sorted({served["name"] for served in target.get_list("/models", "models")})
    name = names[0] if model is None and len(names) == 1 else model
    if name is None or name not in names:
        raise InputError(f"{target.base} serves the models {names}; choose one with --model")
    stored = target.get_list(f"/models/{quote(name, safe='')}/samples?count={count}", "nodes")
    if not stored:
        raise InputError(f"the model {name!r} has no stored nodes to sample; give --requests FILE")

    shapes = cycle(MIXED if shape == "mixed" else [shape])
    nodes = cycle([SHAPES[next(shapes)](node) for node in stored])
    options = {} if model is None else {"model": model}
    return [
        orjson.dumps((next(nodes) if batch == 1 else {"nodes": list(islice(nodes, batch))}) | options)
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
