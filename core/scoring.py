"""Probabilities for the nodes of many requests, with one run of the student."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from .adjacency import NO_WEIGHTS, shares_of
from .backends import Model
from .bundle import HEAD, Bundle
from .calibration import temper
from .device import Device
from .errors import InputError, NotFoundError, OneHopError, brief
from .explanation import Parts, blend_parts, explanation, head_parts
from .graph import CachedGraph
from .listed import Listed, listed_neighbors
from .propagation import mix, with_labels
from .scores import Scores, classified, ranked
from .student import OVERFLOW, Student, non_finite_rows

_NOBODY = np.zeros(0, np.int32)
_BLEND = np.zeros((0, 6), np.int64), np.zeros(0, np.float32)
_LOCKED_NODES = 256
"""How many nodes are read from the graph before a write gets its turn."""


class Scorer:
    def __init__(self, bundle: Bundle, graph: CachedGraph, student: Student, device: Device) -> None:
        from .compiled import kernels

        self._manifest, self._graph, self._student, self._kernels = bundle.manifest, graph, student, kernels
        self._propagation, self._calibration = bundle.manifest.propagation, bundle.manifest.calibration
        self._classes, self._gamma = bundle.manifest.classes, self._propagation.gamma
        self._featureless = np.zeros(0, np.float32) if student.vectorize.width == 0 else None
        self._head, ports = None, ("own", "mean", "degree", "probabilities")
        if self._propagation.kind == "head":
            self._head = Model(bundle.path / HEAD, ports, device)
        self._lone = self._compiled()

    def begin(self, request: Mapping[str, Any]) -> Scores:
        gamma = request.get("gamma")
        if "graphs" in request:
            raise InputError("model: found one for nodes, expected one for whole graphs; use /predict")
        if gamma is not None and self._head:
            raise InputError(
                "gamma: this model has a learned head, not a blend; expected a request without it"
            )
        if request.get("coverage") is not None:
            if self._calibration is None:
                raise InputError(
                    f"coverage: this {self._manifest.method} model is not calibrated; "
                    "train with --method auto"
                )
            if gamma not in (None, self._propagation.gamma):
                raise InputError("coverage: found gamma too; sets are calibrated for the model's own gamma")
        nodes = request.get("nodes")
        if nodes is None:
            return Scores([request], gamma, bool(request.get("explain")), False)
        scores = Scores(nodes, gamma, bool(request.get("explain")), True)
        scores.matrix = request.get("matrix")
        return scores

    def predictions(self, request: Mapping[str, Any], scores: Scores) -> list[dict[str, Any]]:
        classes, top_k, coverage = self._classes, request.get("top_k"), request.get("coverage")
        predictions = []
        for at, row in enumerate(scores.probabilities.tolist()):
            prediction: dict[str, Any] = {"id": scores.ids[at]}
            classified(prediction, classes, row, top_k)
            used = prediction["neighbors_used"] = scores.neighbors_used[at]
            if at in scores.unknown_neighbors:
                prediction["unknown_neighbors"] = scores.unknown_neighbors[at]
            if coverage and (calibration := self._calibration):
                least = (calibration.with_neighbors if used else calibration.alone).threshold(coverage)
                prediction["prediction_set"] = [
                    name for name, value in ranked(classes, row) if value >= least
                ]
            if scores.explain:
                prediction["explanation"] = scores.explanations[at]
            predictions.append(prediction)
        return predictions

    def __call__(self, requests: Sequence[Scores]) -> None:
        """Fill in each request. One that fails does not affect the others."""
        if self._lone and len(requests) < self._student.model.crossover:
            requests = [request for request in requests if not self._score_lone(request)]
        if requests:
            self._score_together(requests)

    def _compiled(self) -> tuple[Any, ...] | None:
        """The student and the head as `answer_node` takes them, if it can."""
        student, graph = self._student.model.program, self._graph
        head = self._head.program if self._head else None
        own, message, classes = graph.own.shape[0], graph.messages.shape[0], len(self._classes)
        fits = (
            head and [*head.inputs.values(), head.output_width] == [own, message, 1, classes]
            if self._head
            else own == message == classes
        )
        if not (student and fits and student.outputs["own"] == own):
            return None
        programs = student.code, student.memory, *((head.code, head.memory) if head else _BLEND)
        return programs, own, student.output_width, student.input_width

    def _score_lone(self, request: Scores) -> bool:
        """A request for one node, in one compiled call. False leaves it, untouched, to `_score_together`."""
        if request.batch or request.explain:
            return False
        assert self._lone is not None
        (node,), graph, (programs, own_width, outputs, inputs) = request.items, self._graph, self._lone
        node_id, gamma = node.get("id"), self._gamma if request.gamma is None else request.gamma
        node_id = None if node_id is None else str(node_id)
        request.probabilities = np.empty((1, len(self._classes)))
        try:
            given, unseen = self._vector(node)
            if given is not None and len(given) != inputs:
                (given,) = self._student.inputs([node_id], [given])
            with graph.lock:
                row = None if node_id is None else graph.find(node_id)
                if given is None:
                    given, outputs = self._stored_own(node_id, row), 0
                senders, _, weights = self._neighborhood(request, 0, node_id, row)
                used, calibration = len(senders), self._calibration
                finite = self._kernels.answer_node(
                    *programs,
                    given,
                    own_width,
                    outputs,
                    graph.messages.stored,
                    graph.messages.added,
                    senders,
                    NO_WEIGHTS if weights is None else weights,
                    gamma,
                    calibration.temperature(used, gamma, self._gamma) if calibration else 0.0,
                    request.probabilities,
                )
        except OneHopError as error:
            request.fail(0, error)
            return True
        request.ids, request.neighbors_used, request.unseen_categories = [node_id], [used], unseen
        if not finite:
            request.fail(0, InputError(OVERFLOW))
        return True

    def _score_together(self, requests: Sequence[Scores]) -> None:
        """With one run of the student, and one of the head."""
        ids: list[str | None] = []
        parts = [part for request in requests if len(part := self._vectorize(request, ids))]
        vectors = parts[0] if len(parts) == 1 else [vector for part in parts for vector in part]
        fresh_own, fresh_messages, overflowed = self._student(ids, vectors) if ids else (None, None, [])

        total = sum(len(request.items) for request in requests)
        own = np.zeros((total, *self._graph.own.shape), np.float32)
        mean = np.zeros((total, *self._graph.messages.shape), np.float32)
        degrees, shares, temperatures = np.zeros(total, np.int64), *np.ones((2, total, 1), np.float32)
        calibration, start = self._calibration, 0
        for request in requests:
            span = slice(start, start := start + len(request.items))
            if overflowed:
                for at in np.flatnonzero(np.isin(np.array(request.fresh, float), overflowed))[:1]:
                    request.fail(int(at), InputError(OVERFLOW))
            gamma = request.gamma = self._gamma if request.gamma is None else request.gamma
            if request.error is None:
                self._gather(request, own[span], mean[span], fresh_own, fresh_messages)
            if request.error is not None:
                own[span] = 1  # Any harmless value: these rows are not read.
                continue
            degrees[span] = request.neighbors_used
            linked = degrees[span] > 0
            shares[span][linked] = gamma
            if calibration:
                temperatures[span] = calibration.temperature(0, gamma, self._gamma)
                temperatures[span][linked] = calibration.temperature(1, gamma, self._gamma)

        if self._head is None:
            probabilities = mix(own, mean, shares)
        else:
            probabilities = self._combine(requests, own, mean, degrees)
        if calibration:
            probabilities = temper(probabilities, temperatures)
        start = 0
        for request in requests:
            request.probabilities = probabilities[start : (start := start + len(request.items))]

    def _vector(self, node: Mapping[str, Any]) -> tuple[np.ndarray | None, int]:
        vector, unseen = self._student.vectorize(node)
        return self._featureless if vector is None and node.get("neighbors") is not None else vector, unseen

    def _vectorize(self, request: Scores, ids: list[str | None]) -> np.ndarray | list[np.ndarray]:
        """The vectors of those nodes that bring features, whose ids are added to `ids`."""
        nodes, vectors = request.items, []
        request.ids = [None if (name := node.get("id")) is None else str(name) for node in nodes]
        matrix = None if request.matrix is None else self._student.vectorize.matrix(request.matrix)
        if matrix is not None and not any("sparse_features" in node for node in nodes):
            request.fresh = list(range(len(ids), len(ids) + len(nodes)))
            ids += request.ids
            return matrix
        for at, node in enumerate(nodes):
            try:
                vector, unseen = self._vector(node)
            except InputError as error:
                request.fail(at, error)
                break
            request.unseen_categories += unseen
            request.fresh.append(None if vector is None else len(ids))
            if vector is not None:
                ids.append(request.ids[at])
                vectors.append(vector)
        return vectors

    def _gather(self, request: Scores, own: np.ndarray, mean: np.ndarray, fresh_own: Any, fresh: Any) -> None:
        """Write the request's rows of `own` and `mean`."""
        graph, edges, count = self._graph, self._graph.incoming, len(request.items)
        if brought := [at for at, position in enumerate(request.fresh) if position is not None]:
            first = request.fresh[brought[0]] or 0
            own[brought if len(brought) < count else slice(None)] = fresh_own[first : first + len(brought)]
        plain, used = [-1] * count, [0] * count  # The plain rows are left to one compiled call.
        for start in range(0, count, _LOCKED_NODES):
            span = slice(start, start + _LOCKED_NODES)
            with graph.lock:
                special = request.explain or bool(graph.unusable)
                for at, node in enumerate(request.items[span], start):
                    node_id = request.ids[at]
                    row = None if node_id is None else graph.find(node_id)
                    try:
                        if request.fresh[at] is None:
                            own[at] = self._stored_own(node_id, row)
                        listed = special or "neighbors" in node or "neighbor_weights" in node
                        if listed or (row is not None and not edges.is_stored(row)):
                            used[at] = self._gather_one(request, at, row, own[at], mean[at], fresh)
                        elif row is not None:
                            plain[at] = row
                    except OneHopError as error:
                        return request.fail(at, error)
                self._kernels.stored_means(
                    *edges.arrays, graph.messages.stored, np.array(plain[span]), mean[span]
                )
        rows, starts = np.array(plain, np.int64), edges.arrays[0]
        request.neighbors_used = np.where(rows < 0, used, starts[rows + 1] - starts[rows]).tolist()

    def _gather_one(
        self, request: Scores, at: int, row: int | None, own: np.ndarray, mean: np.ndarray, fresh: Any
    ) -> int:
        """Write one node's `mean` and any explanation, and return its number of neighbors."""
        rows, peers, weights = self._neighborhood(request, at, request.ids[at], row)
        messages = self._graph.messages.take(rows)
        if peers:
            messages = np.concatenate((messages, self._unlabelled(fresh[[p for _, p in peers]])))
        if len(messages):
            shares_of(len(messages), weights).dot(messages, mean)
        if request.explain:
            parts = self._parts(own, messages, weights, request.gamma or 0.0)
            request.explanations.append(explanation(parts, partial(self._neighbor_id, rows, peers)))
        return len(messages)

    def _neighborhood(self, request: Scores, at: int, node_id: str | None, row: int | None) -> Listed:
        node = request.items[at]
        if node.get("neighbors") is not None or node.get("neighbor_weights") is not None:
            return listed_neighbors(self._graph, request, at, node_id)
        rows, weights = (_NOBODY, None) if row is None else self._graph.senders(row)
        return rows, (), weights

    def _stored_own(self, node_id: str | None, row: int | None) -> np.ndarray:
        if node_id is None:
            raise InputError("id: found neither an id nor features, expected at least one of them")
        if row is None:
            raise NotFoundError(f"id: found {brief(node_id)}, expected a node of the graph, or its features")
        if row in self._graph.unusable:
            raise InputError(
                f"features: those stored for {brief(node_id)} do not fit this version, expected fresh ones"
            )
        return self._graph.own[row]

    def _unlabelled(self, messages: np.ndarray) -> np.ndarray:
        classes, mode = len(self._manifest.classes), self._propagation.labels
        return with_labels(messages, np.full(len(messages), -1), classes, mode)

    def _parts(
        self, own: np.ndarray, messages: np.ndarray, weights: np.ndarray | None, gamma: float
    ) -> Parts:
        if self._head is None:
            return blend_parts(own, messages, weights, gamma)
        return head_parts(own, messages, weights, self._run_head)

    def _neighbor_id(self, rows: np.ndarray, peers: Sequence[tuple[str, int]], at: int) -> str:
        return self._graph.id_of(int(rows[at])) if at < len(rows) else peers[at - len(rows)][0]

    def _run_head(self, own: np.ndarray, mean: np.ndarray, degrees: Sequence[int] | np.ndarray) -> np.ndarray:
        assert self._head is not None
        given = {"own": own, "mean": mean, "degree": np.array(degrees, np.float32)[:, None]}
        return self._head(**{name: given[name] for name in self._head.inputs})["probabilities"]

    def _combine(
        self, requests: Sequence[Scores], own: np.ndarray, mean: np.ndarray, degrees: np.ndarray
    ) -> np.ndarray:
        if not len(degrees):
            return np.zeros((0, len(self._manifest.classes)))
        probabilities = self._run_head(own, mean, degrees)
        if overflowed := non_finite_rows(probabilities):
            owners = [(request, at) for request in requests for at in range(len(request.items))]
            for row in overflowed:
                owners[row][0].fail(owners[row][1], InputError(OVERFLOW))
            probabilities[overflowed] = 1
        return probabilities
