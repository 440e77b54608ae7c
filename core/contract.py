"""What requests may hold, and the words for what they may not."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, NotRequired

from pydantic import ConfigDict, Field, GetPydanticSchema, TypeAdapter, ValidationError, WithJsonSchema
from pydantic_core import core_schema
from typing_extensions import TypedDict

from .errors import InputError, TooLargeError, brief

FLOAT32_MAX = 3.4028234663852886e38
STRICT = ConfigDict(extra="forbid", strict=True)


@dataclass(frozen=True)
class Limits:
    batch: int = 4096
    """Nodes, or whole graphs, in one request."""
    neighbors: int = 100_000
    """Neighbors listed in one request, or edges in one update. Also whole graphs' nodes, and their edges."""


def _text_or_integer(*_: object) -> core_schema.CoreSchema:
    # The length bound makes pydantic refuse text that is not valid Unicode.
    return core_schema.union_schema(
        [core_schema.str_schema(strict=True, min_length=0), core_schema.int_schema(strict=True)],
        custom_error_type="name",
        custom_error_message="Input should be a string or an integer",
    )


Name = Annotated[str | int, GetPydanticSchema(_text_or_integer)]
Names = Annotated[list[Name], Field(fail_fast=True)]
Number = Annotated[float, Field(allow_inf_nan=False)]
Numbers = Annotated[list[Number], Field(fail_fast=True)]
Weight = Annotated[float, Field(ge=1e-30, le=1e30)]
Features = Annotated[
    Any,
    WithJsonSchema(
        {"anyOf": [{"type": "array", "items": {"type": "number"}}, {"type": "object"}, {"type": "null"}]}
    ),
    Field(description="A list of numbers or, for a model trained from a table, raw values by column."),
]


class SparseFeatures(TypedDict):
    __pydantic_config__ = STRICT  # pyright: ignore[reportGeneralTypeIssues]
    indices: Annotated[list[Annotated[int, Field(ge=0)]], Field(fail_fast=True)]
    values: Numbers


class Node(TypedDict, total=False):
    __pydantic_config__ = STRICT  # pyright: ignore[reportGeneralTypeIssues]
    id: Name | None
    features: Features
    sparse_features: SparseFeatures | None
    neighbors: Annotated[Names | None, Field(description="Replaces the cached list for this call.")]
    neighbor_weights: Annotated[list[Weight], Field(fail_fast=True)] | None


class SharedOptions(TypedDict, total=False):
    """For nodes and for whole graphs."""

    __pydantic_config__ = STRICT  # pyright: ignore[reportGeneralTypeIssues]
    model: str | None
    version: Annotated[int, Field(ge=1)] | None
    top_k: Annotated[int, Field(ge=1, description="List only the likeliest classes.")] | None
    explain: bool | None


class Options(SharedOptions, total=False):
    gamma: Annotated[float, Field(ge=0, le=1, description="The node's own share of the blend.")] | None
    coverage: Annotated[float, Field(gt=0, lt=1, description="Ask for a conformal prediction set.")] | None
    min_graph_version: Annotated[int, Field(ge=0)] | None


class NodeRequest(Node, Options):
    pass


class BatchRequest(Options):
    nodes: Annotated[list[Node], Field(fail_fast=True)]


class Prediction(TypedDict):
    id: str | None
    label: str
    confidence: float
    probabilities: dict[str, float]
    neighbors_used: int
    unknown_neighbors: NotRequired[list[str]]
    prediction_set: NotRequired[list[str]]
    explanation: NotRequired[dict[str, Any]]


class NodeAnswer(Prediction):
    model: str
    version: int


class BatchAnswer(TypedDict):
    predictions: list[Prediction]
    model: str
    version: int


_OF_GRAPHS = frozenset({"graphs", "edges", "num_nodes", "smiles"})
_NODE_REQUEST = TypeAdapter(NodeRequest)
_BATCH_REQUEST = TypeAdapter(BatchRequest)


def validate(adapter: TypeAdapter[Any], value: object, where: str = "") -> Any:
    try:
        return adapter.validator.validate_python(value)
    except ValidationError as errors:
        error = errors.errors(include_url=False)[0]
    path = where + "".join(f"[{step}]" if isinstance(step, int) else f".{step[:60]}" for step in error["loc"])
    path = path.lstrip(".") or "body"
    if error["type"] == "extra_forbidden":
        raise InputError(f"{path}: found an unknown key, expected only those listed at /docs")
    if error["type"] == "missing":
        raise InputError(f"{path}: found nothing, expected a value")
    expected = re.sub(r"^\w+ should (be|have)", "expected", error["msg"]).partition(" after validation")[0]
    expected = expected.replace("valid dictionary", "JSON object")
    raise InputError(f"{path}: found {brief(error['input'])}, {expected}")


def check_count(field: str, count: int, limit: int) -> None:
    if count > limit:
        raise TooLargeError(f"{field}: found {count:,}, expected at most {limit:,} in one request")


def check_request(value: Any, limits: Limits) -> dict[str, Any]:
    """A valid `NodeRequest` or `BatchRequest`. Features are left to the model, which knows its schema."""
    batch = isinstance(value, dict) and "nodes" in value
    nodes = value["nodes"] if batch else [value]
    if isinstance(nodes, list):
        check_count("nodes", len(nodes), limits.batch)
        listed = 0
        for node in nodes:
            if isinstance(node, dict) and isinstance(neighbors := node.get("neighbors"), list):
                listed += len(neighbors)
        check_count("neighbors", listed, limits.neighbors)
    try:
        return validate(_BATCH_REQUEST if batch else _NODE_REQUEST, value)
    except InputError as error:
        if isinstance(value, dict) and not _OF_GRAPHS.isdisjoint(value):
            raise InputError(f"{error}. Whole graphs go to /predict/graph") from None
        raise
