"""What every peer runs: a bundle's ONNX file, on requests taken on trust, with no neighbors.

$PEER_MODELS is JSON: for each model's name, its `bundle`, and perhaps two npz files: `stored`, with its
graph's arrays, and `in_pyg`, with a GNN's weights.
$PEER_BATCH and $PEER_WAIT_MS, where a peer has dynamic batching, are its size (1 for none) and its timer.
"""

import json
import os
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
from columns import encoder

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

BATCH = int(os.environ.get("PEER_BATCH", "1"))
WAIT_MS = float(os.environ.get("PEER_WAIT_MS", "0"))
SOURCES: dict[str, dict[str, str]] = json.loads(os.environ["PEER_MODELS"])

Node = dict[str, Any]


def _session(path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


class Model:
    def __init__(self, name: str) -> None:
        bundle = Path(SOURCES[name]["bundle"])
        manifest = json.loads((bundle / "manifest.json").read_bytes())
        self.classes, self.width = manifest["classes"], manifest["features"]["width"]
        self._encode = encoder(manifest["features"]["columns"] or [])
        self._student = _session(bundle / "student.onnx")
        self._head = _session(bundle / "combine.onnx") if manifest["propagation"]["kind"] == "head" else None
        if self._head:
            self._blank = {port.name: port.shape[1] for port in self._head.get_inputs() if port.name != "own"}
        if "stored" in SOURCES[name]:
            arrays = np.load(SOURCES[name]["stored"])
            self._stored = dict(zip(arrays["ids"].tolist(), arrays["x"], strict=True))

    def matrix(self, nodes: list[Node]) -> np.ndarray:
        x = np.zeros((len(nodes), self.width), np.float32)
        for at, node in enumerate(nodes):
            features = node.get("features")
            if isinstance(features, list):
                x[at] = features
            elif features is not None:
                self._encode(features, x[at])
            elif sparse := node.get("sparse_features"):
                x[at, sparse["indices"]] = sparse["values"]
            else:
                x[at] = self._stored[node["id"]]
        return x

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        own = self._student.run(["own"], {"features": x})[0]
        if self._head is None:
            return own
        alone = {name: np.zeros((len(x), width), np.float32) for name, width in self._blank.items()}
        return self._head.run(None, {"own": own, **alone})[0]

    def predict(self, nodes: list[Node]) -> list[Node]:
        rows = self.probabilities(self.matrix(nodes)).tolist()
        return [prediction(node["id"], row, self.classes) for node, row in zip(nodes, rows, strict=True)]


def prediction(node_id: str, row: list[float], classes: list[str]) -> Node:
    confidence = max(row)
    return {
        "id": node_id,
        "label": classes[row.index(confidence)],
        "confidence": confidence,
        "probabilities": dict(zip(classes, row, strict=True)),
    }


class Models(dict[str, Model]):
    """Requests are those of OneHop's /predict, with `model`."""

    def __init__(self) -> None:
        super().__init__({name: Model(name) for name in SOURCES})

    def answer(self, request: Node) -> Node:
        model = self[request["model"]]
        if "nodes" in request:
            return {"predictions": model.predict(request["nodes"])}
        return model.predict([request])[0]

    def answer_together(self, requests: list[Node]) -> list[Node]:
        answers = []
        for name, same in groupby(requests, lambda request: request["model"]):
            group = list(same)
            found = iter(self[name].predict([node for each in group for node in each.get("nodes", [each])]))
            answers += [
                {"predictions": list(islice(found, len(each["nodes"])))} if "nodes" in each else next(found)
                for each in group
            ]
        return answers
