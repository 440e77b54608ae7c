"""The OpenAPI schema. Routes read their own bodies, so their types are attached here."""

from typing import Any

import orjson
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter
from typing_extensions import TypedDict

from ..core.contract import STRICT, BatchAnswer, BatchRequest, NodeAnswer, NodeRequest
from ..core.updates import Update
from .describe import samples
from .worker import Worker

_REFERENCE = "#/components/schemas/{model}"
_ERRORS = {
    400: "Not JSON",
    401: "No valid key",
    403: "The wrong key, Host or Origin",
    404: "No such node, model or version",
    413: "Past a limit",
    415: "The wrong Content-Type or Content-Encoding",
    422: "Invalid",
    503: "Overloaded or not ready",
}


class Problem(TypedDict):
    detail: str


class InferenceProblem(TypedDict):
    error: str


class Acknowledgement(TypedDict):
    graph_version: int


class VersionChoice(TypedDict, total=False):
    __pydantic_config__ = STRICT  # pyright: ignore[reportGeneralTypeIssues]
    version: int | None


_TYPES: list[Any] = [
    *(NodeRequest, BatchRequest, NodeAnswer, BatchAnswer),
    *(Update, Acknowledgement, VersionChoice, Problem, InferenceProblem),
]


def content(*types: Any) -> dict[str, Any]:
    choices = [{"$ref": _REFERENCE.format(model=kind.__name__)} for kind in types]
    return {
        "content": {"application/json": {"schema": choices[0] if len(choices) == 1 else {"anyOf": choices}}}
    }


def body(*types: Any) -> dict[str, Any]:
    return {"requestBody": {"required": True, **content(*types)}}


def errors(problem: Any = Problem) -> dict[int | str, dict[str, Any]]:
    return {status: {"description": text, **content(problem)} for status, text in _ERRORS.items()}


def schema(app: FastAPI, worker: Worker, more_types: list[Any]) -> dict[str, Any]:
    document = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    inputs: Any = [(kind, "validation", TypeAdapter(kind)) for kind in (*_TYPES, *more_types)]
    _, definitions = TypeAdapter.json_schemas(inputs, ref_template=_REFERENCE)
    document["components"] = {"schemas": definitions["$defs"]}
    if worker.access.keyed:
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}]
    for path, examples in _examples(worker).items():
        media = document["paths"][path]["post"]["requestBody"]["content"]["application/json"]
        media["examples"] = {title: {"value": value} for title, value in examples.items()}
    return orjson.loads(orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY))


def _examples(worker: Worker) -> dict[str, dict[str, Any]]:
    """Bodies that work on the first model. With keys on, this page is public and so shows no stored data."""
    model = next((slot.active for slot in worker.registry.slots.values() if slot.active), None)
    if model is None:
        return {}
    predictor = model.predictor
    named = {"model": predictor.name} if len(worker.registry.slots) > 1 else {}
    empty = {"sparse_features": {"indices": [], "values": []}}
    blank = empty if predictor.manifest.features.columns is None else {"features": {}}
    predictions: dict[str, Any] = {}
    for node in [] if worker.access.keyed else samples(predictor.graph, 1):
        predictions = {
            "A stored node": {"id": node["id"]},
            "A stored node with fresh features": {"id": node["id"], "features": node["features"]},
            "A new node and its neighbors": {"features": node["features"], "neighbors": [node["id"]]},
        }
    predictions["A batch of blank nodes"] = {
        "nodes": [{"id": "new", **blank}, {**blank, "neighbors": ["new"]}],
        "top_k": 2,
    }
    update = {
        "nodes": [{"id": "try-1", **blank}, {"id": "try-2", **blank}],
        "add_edges": [["try-1", "try-2"]],
    }
    updates = {"Add two linked nodes": update, "Remove them": {"remove_nodes": ["try-1", "try-2"]}}
    return {
        path: {title: {**value, **named} for title, value in examples.items()}
        for path, examples in (("/predict", predictions), ("/graph/updates", updates))
    }
