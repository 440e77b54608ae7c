"""FastAPI with all that can be switched off switched off."""

from typing import Any

import orjson
from fastapi import FastAPI, Response


def bare_app() -> FastAPI:
    return FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})


def json_response(answer: Any) -> Response:
    return Response(orjson.dumps(answer), media_type="application/json")
