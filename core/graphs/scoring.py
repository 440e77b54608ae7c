"""A whole-graph model's answers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import orjson

from ..bundle import SAMPLES, STUDENT, Bundle
from ..classes import Classes
from ..errors import InputError, OneHopError, TooLargeError
from ..runtime import open_session
from ..scores import Scores, name_of
from .contract import build_graph
from .inputs import inputs_and_unseen
from .whole import WholeGraph

ANSWER = "answer"


class GraphScorer:
    """The ONNX file scores one graph a run, so that no graph can affect another."""

    def __init__(self, bundle: Bundle, device: str) -> None:
        manifest = bundle.manifest
        assert manifest.graphs is not None
        self._schema, self._width, self._classes = manifest.graphs, manifest.features.width, manifest.classes
        self._shown = Classes(manifest.classes).shown
        self._method, self._most = manifest.method, manifest.graphs.max_nodes
        self._session = open_session(bundle.path / STUDENT, device, 1, shapes_on_cpu=True)
        self._inputs = [port.name for port in self._session.get_inputs()]
        levels = sum(port.name.startswith("assignment_") for port in self._session.get_outputs())
        self._explaining = [f"{part}_{at + 1}" for at in range(levels) for part in ("assignment", "kept")]
        self.samples: list[dict[str, Any]] = orjson.loads((bundle.path / SAMPLES).read_bytes())
        self._run(WholeGraph.of(np.zeros((2, self._width)), np.array([0, 1])), [ANSWER])
        if self._schema.smiles:
            with suppress(OneHopError):  # Without RDKit, only the requests that need it fail.
                build_graph({"smiles": "C"})

    def begin(self, request: Mapping[str, Any]) -> Scores:
        if "graphs" not in request:
            raise InputError("model: found one for whole graphs, expected one for nodes; use /predict/graph")
        if request.get("explain") and not self._explaining:
            raise InputError(f"explain: this {self._method} model learns no clusters; nib-hgsl does")
        if request.get("top_k") and not self._classes:
            raise InputError("top_k: this model predicts a value, not a class; expected a request without it")
        return Scores(request["graphs"], None, bool(request.get("explain")), request["batch"], "graphs")

    def __call__(self, requests: Sequence[Scores]) -> None:
        for request in requests:
            request.probabilities = np.empty((len(request.items), len(self._classes) or 1), np.float32)
            outputs = [ANSWER, *self._explaining] if request.explain else [ANSWER]
            for at, item in enumerate(request.items):
                try:
                    found, unseen = self._run(self._checked(item), outputs)
                    request.probabilities[at] = found[0]
                    request.unseen_categories += unseen
                    if request.explain:
                        request.explanations.append(_explanation(found[1::2], found[2::2]))
                except OneHopError as error:
                    request.fail(at, error)
                    break
            else:
                if not np.isfinite(request.probabilities).all():
                    at = int(np.isfinite(request.probabilities).all(1).argmin())
                    request.fail(at, InputError("nodes: found values so large that they overflow the model"))

    def neighbors_read(self, scores: Scores) -> int:
        return 0

    def predictions(self, request: Mapping[str, Any], scores: Scores, as_json: bool) -> list[dict[str, Any]]:
        predictions: list[dict[str, Any]]
        if self._classes:
            shown = self._shown(scores.probabilities, request.get("top_k"))
            predictions = [{"label": a, "confidence": b, "probabilities": c} for a, b, c in shown]
        else:
            predictions = [{"value": value} for (value,) in scores.probabilities.tolist()]
        for at, item in enumerate(scores.items):
            if (name := name_of(item)) is not None:
                predictions[at] = {"id": name, **predictions[at]}
            if scores.explain:
                predictions[at]["explanation"] = scores.explanations[at]
        return predictions

    def _checked(self, item: WholeGraph | Mapping[str, Any]) -> WholeGraph:
        if not isinstance(item, WholeGraph) and item.get("smiles") is not None and not self._schema.smiles:
            raise InputError("smiles: this model was not trained on molecules; expected nodes and edges")
        graph = item if isinstance(item, WholeGraph) else build_graph(item)
        nodes, width = graph.x.shape
        if width != self._width:
            expected = f"{self._width}" if self._width else "none: give num_nodes"
            raise InputError(f"nodes: found {width} numbers for each node, expected {expected}")
        if self._most is not None and nodes > self._most:
            raise TooLargeError(f"nodes: found {nodes:,}, expected at most {self._most:,} for this model")
        return graph

    def _run(self, graph: WholeGraph, outputs: list[str]) -> tuple[list[np.ndarray], int]:
        inputs, unseen = inputs_and_unseen(graph, self._schema)
        return self._session.run(outputs, {name: inputs[name] for name in self._inputs}), unseen


def _explanation(assignments: list[np.ndarray], edges: list[np.ndarray]) -> dict[str, Any]:
    """For each level: the cluster of each node or lower cluster, and the edges kept between clusters."""
    levels = []
    for assignment, kept in zip(assignments, edges, strict=True):
        a, b = np.triu(kept, 1).nonzero()
        levels.append(
            {
                "clusters": assignment.argmax(1).tolist(),
                "membership": assignment.max(1).tolist(),
                "edges": list(map(list, zip(a.tolist(), b.tolist(), kept[a, b].tolist(), strict=True))),
            }
        )
    return {"levels": levels}
