"""The Open Inference Protocol's wire format: tensors as JSON, or as bytes after the JSON."""

import math
from typing import Annotated, Any, Literal, NotRequired

import numpy as np
import orjson
from pydantic import ConfigDict, Field, TypeAdapter
from typing_extensions import TypedDict

from ..core.compiled.lookup import split_counted
from ..core.contract import Name, check_count, validate
from ..core.errors import InputError, brief
from ..core.parsing import load_json, load_with_arrays
from ..core.strings import Strings

HEADER_LENGTH = "inference-header-content-length"
_DTYPES = {"FP16": "<f2", "FP32": "<f4", "FP64": "<f8", "INT32": "<i4", "INT64": "<i8"}
_NAMES = TypeAdapter(Annotated[list[Name], Field(fail_fast=True)])
_NUMBERS = TypeAdapter(Annotated[list[float], Field(fail_fast=True)], config=ConfigDict(strict=True))

Values = np.ndarray | list[str] | Strings
"""Numbers in their shape, or a BYTES tensor's elements as text."""


class InputTensor(TypedDict):
    name: str
    shape: Annotated[list[Annotated[int, Field(ge=0, le=1 << 30)]], Field(min_length=1, max_length=2)]
    datatype: Literal["FP16", "FP32", "FP64", "INT32", "INT64", "BYTES"]
    parameters: NotRequired[dict[str, Any]]
    data: NotRequired[list[Any]]


class RequestedOutput(TypedDict):
    name: str
    parameters: NotRequired[dict[str, Any]]


class InferenceRequest(TypedDict):
    id: NotRequired[str]
    parameters: NotRequired[dict[str, Any]]
    inputs: Annotated[list[InputTensor], Field(max_length=16)]
    outputs: NotRequired[Annotated[list[RequestedOutput], Field(max_length=16)]]


_REQUEST = TypeAdapter(InferenceRequest)


def decode(
    body: bytes, header_length: str | None, most_texts: int
) -> tuple[InferenceRequest, dict[str, Values]]:
    if header_length is not None and not (
        header_length.isdecimal() and len(header_length) < 12 and int(header_length) <= len(body)
    ):
        raise InputError(f"{HEADER_LENGTH}: found {brief(header_length)}, expected at most {len(body)}")
    at = len(body) if header_length is None else int(header_length)
    request: InferenceRequest = validate(_REQUEST, _load(body[:at]))
    tensors: dict[str, Values] = {}
    for tensor in request["inputs"]:
        where, count = f"inputs.{tensor['name'][:60]}", math.prod(tensor["shape"])
        if tensor["name"] in tensors:
            raise InputError(f"{where}: found it twice, expected it once")
        if tensor["datatype"] == "BYTES":
            check_count(where, count, most_texts)
        size = tensor.get("parameters", {}).get("binary_data_size")
        if size is None:
            values = _from_json(tensor, where)
        elif type(size) is int and 0 <= size <= len(body) - at:
            values = _from_bytes(tensor, memoryview(body)[at : (at := at + size)], count, where)
        else:
            raise InputError(
                f"{where}: found binary_data_size {brief(size)}, expected at most {len(body) - at}"
            )
        if len(values) != count:
            raise InputError(f"{where}: found {len(values)} values, expected {count} for its shape")
        tensors[tensor["name"]] = (
            values.reshape(tensor["shape"]) if isinstance(values, np.ndarray) else values
        )
    if at != len(body):
        raise InputError(f"body: found {len(body) - at} bytes after the last tensor, expected none")
    return request, tensors


def encode(header: dict[str, Any], outputs: list[tuple[str, Values, bool]]) -> tuple[bytes, dict[str, str]]:
    """The body and headers of an answer. Each output is (name, values, whether it travels as bytes)."""
    described, blobs = [], []
    for name, values, binary in outputs:
        tensor: dict[str, Any] = {"name": name, "datatype": "BYTES", "shape": [len(values)]}
        if isinstance(values, np.ndarray):
            tensor |= {"datatype": "FP32" if values.dtype.kind == "f" else "INT32", "shape": values.shape}
            values = values.astype(_DTYPES[tensor["datatype"]]).ravel()
        if not binary:
            tensor["data"] = values
        else:
            if isinstance(values, np.ndarray):
                blobs.append(values.tobytes())
            else:
                blobs.append(
                    b"".join(len(raw).to_bytes(4, "little") + raw for raw in map(str.encode, values))
                )
            tensor["parameters"] = {"binary_data_size": len(blobs[-1])}
        described.append(tensor)
    head = orjson.dumps({**header, "outputs": described}, option=orjson.OPT_SERIALIZE_NUMPY)
    if not blobs:
        return head, {"content-type": "application/json"}
    return b"".join([head, *blobs]), {
        "content-type": "application/octet-stream",
        HEADER_LENGTH: str(len(head)),
    }


def _load(text: bytes) -> Any:
    """The features' `data` may come as a list of one array. Integers must not pass through float32."""
    document, _ = load_with_arrays(text, "inputs", "data")
    inputs = document.get("inputs") if isinstance(document, dict) else None
    for tensor in inputs if isinstance(inputs, list) else ():
        if isinstance(tensor, dict) and isinstance(tensor.get("data"), np.ndarray):
            if tensor.get("name") != "features" or tensor.get("datatype") not in ("FP32", "FP64"):
                return load_json(text)
            tensor["data"] = [tensor["data"]]
    return document


def _from_json(tensor: InputTensor, where: str) -> Values:
    data = tensor.get("data", [])
    if data and isinstance(data[0], np.ndarray):
        return data[0]
    if len(tensor["shape"]) == 2 and data and all(isinstance(row, list) for row in data):
        if any(len(row) != tensor["shape"][1] for row in data):
            raise InputError(f"{where}: found a row of another length, expected {tensor['shape'][1]}")
        data = [value for row in data for value in row]
    if tensor["datatype"] == "BYTES":
        return list(map(str, validate(_NAMES, data, where)))
    if not tensor["datatype"].startswith("INT"):
        return np.array(validate(_NUMBERS, data, where))
    if any(type(value) is not int or abs(value) >= 2**63 for value in data):
        raise InputError(f"{where}: found other values, expected 64-bit integers")
    return np.array(data, np.int64)


def _from_bytes(tensor: InputTensor, raw: memoryview, count: int, where: str) -> Values:
    try:
        if tensor["datatype"] != "BYTES":
            return np.frombuffer(raw, _DTYPES[tensor["datatype"]])
        data, offsets = np.empty(len(raw), np.uint8), np.empty(count + 1, np.int64)
        if not split_counted(np.frombuffer(raw, np.uint8), data, offsets):
            raise ValueError("its elements' lengths do not add up to its size")
        str(data[: offsets[-1]].data, "utf-8")
        return Strings(data, offsets)
    except ValueError as error:
        raise InputError(f"{where}: expected {tensor['datatype']} data, but {error}") from None
