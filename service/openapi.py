"""The OpenAPI schema. Routes read their own bodies, so their types are attached here."""

from collections.abc import Callable
from functools import cache
from typing import Any

import orjson
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter
from typing_extensions import TypedDict

from ..core.contract import STRICT, BatchAnswer, BatchRequest, NodeAnswer, NodeRequest
from ..core.graphs.contract import GraphAnswer, GraphRequest, GraphsAnswer, GraphsRequest
from ..core.predictor import Predictor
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
    *(GraphRequest, GraphsRequest, GraphAnswer, GraphsAnswer),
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


def schema(app: FastAPI, worker: Worker, more_types: list[Any]) -> Callable[[], dict[str, Any]]:
    """For `app.openapi`. Only the examples change, with the models, and the rest is slow to make."""
    fixed = cache(lambda: orjson.dumps(_without_examples(app, worker, more_types)))

    def current() -> dict[str, Any]:
        document = orjson.loads(fixed())
        for path, examples in _examples(worker).items():
            media = document["paths"][path]["post"]["requestBody"]["content"]["application/json"]
            media["examples"] = {title: {"value": value} for title, value in examples.items()}
        return orjson.loads(orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY))

    return current


def _without_examples(app: FastAPI, worker: Worker, more_types: list[Any]) -> dict[str, Any]:
    document = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    inputs: Any = [(kind, "validation", TypeAdapter(kind)) for kind in (*_TYPES, *more_types)]
    _, definitions = TypeAdapter.json_schemas(inputs, ref_template=_REFERENCE)
    document["components"] = {"schemas": definitions["$defs"]}
    if worker.access.keyed:
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}]
    return document


def _examples(worker: Worker) -> dict[str, dict[str, Any]]:
    """Bodies that work on the first model of each kind. With keys on, this page shows no stored data."""
    slots, examples = worker.registry.slots.values(), {}
    for predictor in [slot.active.predictor for slot in slots if slot.active]:
        stored = [] if worker.access.keyed else samples(predictor, 1)
        named = {"model": predictor.name} if len(slots) > 1 else {}
        for path, bodies in (_for_graphs if predictor.whole_graphs else _for_nodes)(
            predictor, stored
        ).items():
            examples.setdefault(path, {title: {**value, **named} for title, value in bodies.items()})
    return examples


def _for_graphs(predictor: Predictor, stored: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    width = predictor.manifest.features.width
    blank = {"nodes": [[0] * width] * 2} if width else {"num_nodes": 2}
    bodies = {"A graph from training": stored[0]} if stored else {}
    return {
        "/predict/graph": bodies | {"A batch of one blank graph": {"graphs": [{**blank, "edges": [[0, 1]]}]}}
    }


def _for_nodes(predictor: Predictor, stored: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    empty = {"sparse_features": {"indices": [], "values": []}}
    blank = empty if predictor.manifest.features.columns is None else {"features": {}}
    predictions: dict[str, Any] = {}
    for node in stored:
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
    return {"/predict": predictions, "/graph/updates": updates}
