"""How a workload's requests are spelled for each server, and how its probabilities are read back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any

import numpy as np
import orjson
from tritonclient.http import InferenceServerClient, InferInput, InferRequestedOutput

from .workloads import Request, Workload, nodes_of

Headers = Mapping[str, str]
_HEADER_LENGTH = "Inference-Header-Content-Length"
_BYTES = {"Content-Type": "application/octet-stream"}


@dataclass(frozen=True)
class Call:
    path: str
    bodies: list[bytes]
    read: Callable[[bytes, Headers], np.ndarray]
    """An answer's body and headers to its probabilities, node after node."""
    headers: Headers = field(default_factory=dict)
    note: str = ""
    """What sets it apart from the server's other ways to take this workload."""


def dumps(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def as_onehop(workload: Workload, headers: Headers | None = None) -> Call:
    if workload.form == "binary":
        return as_binary_tensors(workload, ids=True)
    return Call(workload.path, list(map(dumps, workload.requests)), _read_predictions, headers or {})


def as_json(workload: Workload, path: str | None = None) -> Call:
    """OneHop's body, with the model's name."""
    bodies = [dumps({"model": workload.subject.name, **request}) for request in workload.requests]
    return Call(path or workload.path, bodies, _read_predictions)


def as_bentoml(workload: Workload, path: str, note: str) -> Call:
    bodies = [b'{"requests":[%b]}' % body for body in as_json(workload).bodies]
    return Call(path, bodies, lambda body, headers: _read_predictions(body.strip()[1:-1], headers), note=note)


def as_json_tensors(workload: Workload) -> Call:
    """The Open Inference Protocol. What is not a list of numbers goes as one string of JSON."""

    def tensor(request: Request) -> dict[str, Any]:
        if workload.form not in ("dense", "batch"):
            return {"name": "node", "datatype": "BYTES", "shape": [1, 1], "data": [dumps(request).decode()]}
        x = _matrix(request)
        return {"name": "features", "datatype": "FP32", "shape": x.shape, "data": x.ravel()}

    bodies = [dumps({"inputs": [tensor(request)]}) for request in workload.requests]
    return Call(_infer(workload), bodies, _read_tensor)


def as_binary_tensors(workload: Workload, ids: bool = False, note: str = "") -> Call:
    """The protocol's binary extension, both ways. OneHop also gets the ids, to find the neighbors by."""
    inputs = [
        {"features": _matrix(request)} | ({"id": [node["id"] for node in nodes_of(request)]} if ids else {})
        for request in workload.requests
    ]
    bodies, headers = binary_bodies(inputs)
    return Call(_infer(workload), bodies, _read_tensor, headers, note)


def binary_bodies(inputs: Sequence[Mapping[str, Any]]) -> tuple[list[bytes], Headers]:
    """For each request's tensors by name, a body that asks for `probabilities`; and the headers of all."""
    heads, blobs = [], []
    for given in inputs:
        body, at = InferenceServerClient.generate_request_body(
            [_binary_input(name, values) for name, values in given.items()],
            [InferRequestedOutput("probabilities")],
        )
        heads.append(body[:at])
        blobs.append(body[at:])
    # wrk sends the same headers with every body, so spaces make the JSON parts equally long, and aligned.
    length = ceil(max(map(len, heads)) / 8) * 8
    bodies = [head.ljust(length) + blob for head, blob in zip(heads, blobs, strict=True)]
    return bodies, _BYTES | {_HEADER_LENGTH: str(length)}


def _binary_input(name: str, values: np.ndarray | list[str]) -> InferInput:
    array, datatype = (np.array(values, object), "BYTES") if isinstance(values, list) else (values, "FP32")
    return InferInput(name, list(array.shape), datatype).set_data_from_numpy(array)


def as_bare_tensor(workload: Workload) -> Call:
    name = workload.subject.name.encode().ljust(16)
    bodies = [name + _matrix(request).tobytes() for request in workload.requests]
    return Call("/binary", bodies, lambda body, _: np.frombuffer(body, np.float32), _BYTES, "a bare tensor")


def _infer(workload: Workload) -> str:
    return f"/v2/models/{workload.subject.name}/infer"


def _matrix(request: Request) -> np.ndarray:
    return np.stack([node["features"] for node in nodes_of(request)])


def _read_predictions(body: bytes, _: Headers) -> np.ndarray:
    answer = orjson.loads(body)
    return np.array([list(each["probabilities"].values()) for each in answer.get("predictions", [answer])])


def _read_tensor(body: bytes, headers: Headers) -> np.ndarray:
    if at := headers.get(_HEADER_LENGTH):
        return np.frombuffer(body[int(at) :], np.float32)
    return np.array(orjson.loads(body)["outputs"][0]["data"])
