"""The FastAPI app. Importing this module starts nothing: `create_app` loads the models."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import metadata
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from ..core.errors import InputError, brief
from . import inference_protocol, openapi, routes
from .answers import Refusal
from .gate import Gate, error_response
from .settings import Settings
from .tensors import InferenceRequest
from .worker import Worker


def create_app(settings: Settings, memory: Any = None) -> FastAPI:
    worker = Worker(settings, memory)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
        async with worker.running():
            yield {"worker": worker, "heads": {}}

    app = FastAPI(
        title="OneHop",
        summary="GNN accuracy at MLP latency.",
        version=metadata.version("onehop"),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.include_router(routes.routes(worker))
    app.include_router(inference_protocol.routes(worker, app.version))
    app.add_route("/", lambda _: RedirectResponse("docs"), include_in_schema=False)
    app.add_middleware(Gate, worker=worker)
    app.openapi = openapi.schema(app, worker, [InferenceRequest])

    @app.exception_handler(RequestValidationError)
    async def invalid_parameter(request: Request, errors: RequestValidationError) -> Response:
        error = errors.errors()[0]
        expected = error["msg"].replace("Input should be", "expected")
        detail = f"{error['loc'][-1]}: found {brief(error['input'])}, {expected}"
        return error_response(InputError(detail), request.scope["path"])

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> Response:
        path = request.scope["path"]
        detail = f"found {request.method} {brief(path)}, expected a route listed at /docs"
        response = error_response(Refusal(error.status_code, detail), path)
        response.headers.update(error.headers or {})
        return response

    return app
