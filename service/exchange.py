"""A prediction route as two plain functions, which the app and the protocol's shortcut both call."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import orjson

from ..core.contract import Limits
from ..core.parsing import parse_graph_request, parse_request
from ..core.predictor import Predictor
from ..core.scores import Scores

JSON = {"content-type": "application/json"}
PARSERS = {"/predict": parse_request, "/predict/graph": parse_graph_request}
Request = dict[str, Any]
Answer = tuple[bytes, dict[str, str]]
"""A body and its headers."""


class Exchange(NamedTuple):
    route: str
    """As metrics name it."""
    decode: Callable[[bytes], Request]
    encode: Callable[[Predictor, Request, Scores], Answer]


def json_exchange(route: str, limits: Limits) -> Exchange:
    return Exchange(route, partial(PARSERS[route], limits=limits), _encode)


def _encode(predictor: Predictor, request: Request, scores: Scores) -> Answer:
    return orjson.dumps(predictor.answer(request, scores, as_json=True)), JSON
