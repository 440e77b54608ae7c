"""OneHop's own routes. They translate; the work is done elsewhere."""

import asyncio
from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import TypeAdapter

from ..core.contract import BatchAnswer, BatchRequest, NodeAnswer, NodeRequest, validate
from ..core.errors import BundleError, InputError, NotFoundError
from ..core.graphs.contract import GraphAnswer, GraphRequest, GraphsAnswer, GraphsRequest
from ..core.parsing import load_json, load_with_arrays
from ..core.predictor import check_graph_version
from ..core.updates import Update, check_update
from . import describe
from .desk import SMALL_BODY
from .exchange import json_exchange
from .gate import BODY
from .live import LiveModel
from .openapi import Acknowledgement, VersionChoice, body, content, errors
from .selection import Action, select
from .worker import Worker

_VERSION_CHOICE = TypeAdapter(VersionChoice)
_SAMPLED_VALUES = 4_000_000


def json_response(value: object) -> Response:
    return Response(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")


def routes(worker: Worker) -> APIRouter:
    router = APIRouter(responses=errors())
    registry, desk, limits = worker.registry, worker.desk, worker.limits

    async def predicted(route: str, data: bytes) -> Response:
        answer, headers = await desk.predict(json_exchange(route, limits), data)
        return Response(answer, headers=headers)

    @router.post(
        "/predict",
        openapi_extra=body(NodeRequest, BatchRequest),
        responses={200: content(NodeAnswer, BatchAnswer)},
    )
    async def predict(request: Request) -> Response:
        """Classify one node, or many under `nodes`. A prediction never changes the graph."""
        return await predicted("/predict", request.scope[BODY])

    @router.post(
        "/predict/graph",
        openapi_extra=body(GraphRequest, GraphsRequest),
        responses={200: content(GraphAnswer, GraphsAnswer)},
    )
    async def predict_graph(request: Request) -> Response:
        """A class or a value for one whole graph, or for many under `graphs`."""
        return await predicted("/predict/graph", request.scope[BODY])

    @router.post("/graph/updates", openapi_extra=body(Update), responses={200: content(Acknowledgement)})
    async def update_graph(request: Request) -> Response:
        """Add, change and remove nodes, edges and labels: all or nothing, and on disk before the answer."""
        data: bytes = request.scope[BODY]

        def prepare() -> tuple[LiveModel, bytes]:
            update = check_update(load_with_arrays(data)[0], limits)
            model = registry.current(update.get("model"))
            return model, orjson.dumps(model.predictor.updater.prepare(update))

        async def prepared() -> tuple[LiveModel, bytes]:
            return prepare() if len(data) <= SMALL_BODY else await desk.offload(prepare)

        try:
            model, entry = await prepared()
        except NotFoundError:
            if not await registry.sync():  # Another replica may have made the node a moment ago.
                raise
            model, entry = await prepared()
        return json_response({"graph_version": await registry.writers[model.predictor.name].write(entry)})

    @router.get("/graph/nodes/{id:path}")
    async def read_node(
        id: str, model: str | None = None, min_graph_version: Annotated[int, Query(ge=0)] = 0
    ) -> Response:
        """A stored node's features, confirmed label and neighbors."""
        request = {"model": model, "min_graph_version": min_graph_version}
        await registry.reach(request)
        current = registry.current(model)
        check_graph_version(request, current.graph_version)
        return json_response(describe.stored_node(current, id, limits.neighbors))

    @router.get("/health/live")
    async def live() -> Response:
        return json_response({"status": "live"})

    @router.get("/health/ready")
    async def ready() -> Response:
        registry.check_ready()
        return json_response({"status": "ready"})

    @router.get("/models")
    async def list_models() -> Response:
        registry.catch_up()
        return json_response({"models": [describe.summary(slot) for slot in registry.slots.values()]})

    @router.get("/models/{name}")
    async def read_model(name: str) -> Response:
        registry.catch_up()
        return json_response(describe.details(registry.slot(name)))

    @router.get("/models/{name}/samples")
    async def sample_nodes(name: str, count: Annotated[int, Query(ge=1, le=100_000)] = 10) -> Response:
        """Random stored `nodes`, or sample `graphs`, as requests. There may be fewer than were asked for."""
        predictor = registry.current(name).predictor
        count = min(count, max(1, _SAMPLED_VALUES // (predictor.manifest.features.width + 100)))
        field = "graphs" if predictor.whole_graphs else "nodes"
        return await desk.offload(lambda: json_response({field: describe.samples(predictor, count)}))

    @router.post("/models/{name}/{action}", openapi_extra=body(VersionChoice))
    async def choose_version(name: str, action: Action, request: Request) -> Response:
        """Promote, roll back to or pin a version, or unpin."""
        slot = registry.slot(name)
        choice = validate(_VERSION_CHOICE, load_json(request.scope[BODY] or b"{}"))
        try:
            await asyncio.to_thread(select, slot.model, slot.store, action, choice.get("version"))
        except BundleError as error:
            raise InputError(f"version: {error}") from error
        await asyncio.to_thread(slot.refresh)
        return json_response(describe.summary(slot))

    @router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def metrics() -> Response:
        """Prometheus metrics, summed over all workers."""
        if worker.metrics is None:
            raise NotFoundError("metrics are switched off")
        registry.catch_up()
        return Response(generate_latest(worker.metrics), media_type=CONTENT_TYPE_LATEST)

    return router
