"""The servers that people write by hand, at their best, on the ONNX file in the bundle at $BUNDLE.

They run the student alone: no neighbors, limits, keys or metrics.
"""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

bundle = Path(os.environ["BUNDLE"])
classes = json.loads((bundle / "manifest.json").read_bytes())["classes"]
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(bundle / "student.onnx", options, providers=["CPUExecutionProvider"])
row = np.zeros((1, session.get_inputs()[0].shape[1]), np.float32)


def answer(node_id: str, features: list[float]) -> dict[str, Any]:
    row[0, : len(features)] = features
    probabilities = session.run(["own"], {"features": row})[0][0].tolist()  # pyright: ignore[reportIndexIssue]
    confidence = max(probabilities)
    return {
        "id": node_id,
        "label": classes[probabilities.index(confidence)],
        "confidence": confidence,
        "probabilities": dict(zip(classes, probabilities, strict=True)),
    }


class Node(BaseModel):
    id: str
    features: list[float]


class Prediction(BaseModel):
    id: str
    label: str
    confidence: float
    probabilities: dict[str, float]


validated, unvalidated = (
    FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False}) for _ in range(2)
)


@validated.post("/predict", response_model=Prediction)
async def predict_validated(node: Node) -> dict[str, Any]:
    return answer(node.id, node.features)


@unvalidated.post("/predict")
async def predict_unvalidated(request: Request) -> Response:
    node = orjson.loads(await request.body())
    return Response(orjson.dumps(answer(node["id"], node["features"])), media_type="application/json")
