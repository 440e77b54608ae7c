"""The Open Inference Protocol (KServe v2, Triton) over REST, mapped onto ordinary requests."""

import re
from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any

import numpy as np
from fastapi import APIRouter, Request, Response

from ..core.block import Block
from ..core.contract import Limits, check_count, check_request
from ..core.errors import InputError, NotFoundError, brief
from ..core.parsing import check_keys, load_json
from ..core.predictor import Predictor
from ..core.repository import versions
from ..core.scores import Scores
from ..core.strings import Strings
from . import tensors
from .exchange import Answer, Exchange
from .gate import BODY
from .openapi import InferenceProblem, body, errors
from .routes import json_response
from .tensors import InferenceRequest, Values
from .worker import Worker

INFER_PATH = re.compile(r"/v2/models/(?P<name>[\w.-]+)(?:/versions/(?P<version>[0-9]+))?/infer", re.ASCII)
_MODEL, _VERSION = "/models/{name}", "/models/{name}/versions/{version}"
_INPUTS = {
    "features": "FP32",
    "columns": "BYTES",
    "id": "BYTES",
    "neighbors": "BYTES",
    "neighbor_counts": "INT32",
    "neighbor_weights": "FP32",
}
_OUTPUTS = {"label": "BYTES", "confidence": "FP32", "probabilities": "FP32", "neighbors_used": "INT32"}
_OPTIONS = ("gamma", "min_graph_version")
_CLIENT_PARAMETERS = ("binary_data_output", "content_type", "headers", "priority", "timeout")


def routes(worker: Worker, release: str) -> APIRouter:
    router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"], responses=errors(InferenceProblem))
    registry, limits = worker.registry, worker.limits

    async def addressed(request: Request) -> Predictor:
        address = _address(request.path_params)
        model = registry.find(address) or await worker.desk.offload(lambda: registry.find(address, load=True))
        assert model is not None
        return model.predictor

    @router.get("")
    async def server_metadata() -> Response:
        return json_response({"name": "onehop", "version": release, "extensions": ["binary_tensor_data"]})

    @router.get("/health/live")
    async def server_live() -> Response:
        return json_response({"live": True})

    @router.get("/health/ready")
    async def server_ready() -> Response:
        registry.check_ready()
        return json_response({"ready": True})

    async def model_ready(request: Request) -> Response:
        return json_response({"name": (await addressed(request)).name, "ready": True})

    async def model_metadata(request: Request) -> Response:
        predictor = await addressed(request)
        manifest = predictor.manifest
        if predictor.whole_graphs:
            raise InputError("model: found one for whole graphs, expected one for nodes; use /predict/graph")
        widths = {"features": [manifest.features.width], "probabilities": [len(manifest.classes)]}

        def ports(types: dict[str, str]) -> list[dict[str, Any]]:
            return [
                {"name": name, "datatype": datatype, "shape": [-1, *widths.get(name, [])]}
                for name, datatype in types.items()
                if name != "columns" or manifest.features.columns is not None
            ]

        return json_response(
            {
                "name": predictor.name,
                "versions": [str(version) for version in versions(registry.slot(predictor.name).model)],
                "platform": "onehop",
                "inputs": ports(_INPUTS),
                "outputs": ports(_OUTPUTS),
                "parameters": {"classes": manifest.classes},
            }
        )

    async def infer(request: Request) -> Response:
        """The columns of `probabilities` follow `parameters.classes` in the model's metadata."""
        chosen = exchange(request.path_params, request.headers.get(tensors.HEADER_LENGTH), limits)
        answer, headers = await worker.desk.predict(chosen, request.scope[BODY])
        return Response(answer, headers=headers)

    for path, names in ((_MODEL, ["name"]), (_VERSION, ["name", "version"])):
        extra = {
            "parameters": [
                {"name": n, "in": "path", "required": True, "schema": {"type": "string"}} for n in names
            ]
        }
        router.get(path, openapi_extra=extra)(model_metadata)
        router.get(f"{path}/ready", openapi_extra=extra)(model_ready)
        router.post(f"{path}/infer", openapi_extra=extra | body(InferenceRequest))(infer)
    return router


def exchange(path: Mapping[str, Any], header_length: str | None, limits: Limits) -> Exchange:
    """For an `infer` route with these parameters in its `path`."""

    def decode(data: bytes) -> dict[str, Any]:
        header, values = tensors.decode(data, header_length, max(limits.batch, limits.neighbors))
        _check_outputs(header)
        nodes = _block(values, limits) or _nodes(values, limits)
        unchecked = [] if isinstance(nodes, Block) else nodes
        request = check_request({**_options(header), **_address(path), "nodes": unchecked}, limits)
        return request | {"nodes": nodes, "header": header}

    return Exchange(f"/v2{_VERSION if path.get('version') else _MODEL}/infer", decode, _answer)


def _address(path: Mapping[str, Any]) -> dict[str, Any]:
    version = path.get("version")
    if version is not None and not (version.isdecimal() and len(version) < 12 and int(version)):
        raise NotFoundError(f"version: found {brief(version)}, expected a version's number")
    return {"model": path["name"], "version": version and int(version)}


def _options(header: InferenceRequest) -> dict[str, Any]:
    parameters = header.get("parameters", {})
    for key in parameters:
        if key not in _OPTIONS and key not in _CLIENT_PARAMETERS:
            raise InputError(f"parameters: found {brief(key)}, expected only {' and '.join(_OPTIONS)}")
    return {key: parameters[key] for key in _OPTIONS if key in parameters}


def _check_outputs(header: InferenceRequest) -> None:
    for output in header.get("outputs", ()):
        if output["name"] not in _OUTPUTS:
            raise InputError(
                f"outputs: found {brief(output['name'])}, expected some of {', '.join(_OUTPUTS)}"
            )
        if output.get("parameters", {}).get("classification"):
            raise InputError("outputs: found the classification extension, expected a request for `label`")


def _texts(values: Values) -> list[Any]:
    return values.ravel().tolist() if isinstance(values, np.ndarray) else list(values)


def _block(given: dict[str, Values], limits: Limits) -> Block | None:
    """The usual batch, a matrix and perhaps ids, needs no object for each node."""
    x, ids = given.get("features"), given.get("id")
    if not (given.keys() <= {"features", "id"} and isinstance(x, np.ndarray) and x.ndim == 2):
        return None
    check_count("inputs.features", len(x), limits.batch)
    if isinstance(ids, np.ndarray) or (ids is not None and len(ids) != len(x)):
        return None
    return Block.of_vectors(ids if isinstance(ids, Strings) else Strings.of(ids or [""] * len(x)), x)


def _nodes(given: dict[str, Values], limits: Limits) -> list[dict[str, Any]]:
    for name in given or [None]:
        if name not in _INPUTS:
            raise InputError(f"inputs: found {brief(name)}, expected some of {', '.join(_INPUTS)}")
    if "features" in given and "columns" in given:
        raise InputError("inputs: found both features and columns, expected one of them")
    if "features" in given and isinstance(features := given["features"], np.ndarray):
        given["features"] = np.atleast_2d(features)
    for name, values in given.items():
        count = values.size if isinstance(values, np.ndarray) and name != "features" else len(values)
        check_count(
            f"inputs.{name}",
            count,
            limits.neighbors if name in ("neighbors", "neighbor_weights") else limits.batch,
        )

    fields: dict[str, list[Any]] = {}
    if "features" in given:
        fields["features"] = list(given["features"])
    if "columns" in given:
        rows = [str(text).encode() for text in _texts(given["columns"])]
        check_keys(b"".join(rows))
        fields["features"] = list(map(load_json, rows))
    if "id" in given:
        fields["id"] = [None if text == "" else text for text in _texts(given["id"])]
    if given.keys() & {"neighbors", "neighbor_counts", "neighbor_weights"}:
        fields |= _neighbor_lists(given)
    sizes = {name: len(values) for name, values in fields.items()}
    if len(set(sizes.values())) != 1:
        raise InputError(f"inputs: found these numbers of nodes: {sizes}, expected one number")
    return [dict(zip(fields, node, strict=True)) for node in zip(*fields.values(), strict=True)]


def _neighbor_lists(given: dict[str, Values]) -> dict[str, list[Any]]:
    """Cut the flat lists by `neighbor_counts`, where -1 keeps a node's cached list."""
    counts = _texts(given.get("neighbor_counts", []))
    if not counts or any(type(count) is not int or count < -1 for count in counts):
        raise InputError("inputs.neighbor_counts: expected an integer for each node, -1 for its cached list")
    ends = list(accumulate(max(count, 0) for count in counts))
    lists = {}
    for name in ("neighbors", *(given.keys() & {"neighbor_weights"})):
        flat = _texts(given.get(name, []))
        if len(flat) != ends[-1]:
            raise InputError(
                f"inputs.{name}: found {len(flat)} values, expected {ends[-1]} from neighbor_counts"
            )
        lists[name] = [
            None if count < 0 else flat[end - count : end] for count, end in zip(counts, ends, strict=True)
        ]
    return lists


def _answer(predictor: Predictor, request: dict[str, Any], scores: Scores) -> Answer:
    if scores.error:
        raise scores.error
    header: InferenceRequest = request["header"]
    classes = predictor.manifest.classes
    results: dict[str, Callable[[], Values]] = {
        "label": lambda: [classes[winner] for winner in scores.probabilities.argmax(1).tolist()],
        "confidence": lambda: scores.probabilities.max(1),
        "probabilities": lambda: scores.probabilities,
        "neighbors_used": lambda: np.array(scores.neighbors_used, np.int32),
    }
    binary = header.get("parameters", {}).get("binary_data_output", False)
    outputs = []
    for output in header.get("outputs") or [{"name": name} for name in results]:
        name, parameters = output["name"], output.get("parameters", {})
        outputs.append((name, results[name](), bool(parameters.get("binary_data", binary))))
    described = {"model_name": predictor.name, "model_version": str(predictor.version)}
    return tensors.encode(described | ({"id": header["id"]} if "id" in header else {}), outputs)
