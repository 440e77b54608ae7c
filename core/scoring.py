"""Probabilities for the nodes of many requests, with one run of the student."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from .adjacency import shares_of
from .bundle import HEAD, Bundle
from .calibration import temper
from .errors import InputError, NotFoundError, OneHopError, brief
from .explanation import Parts, blend_parts, explanation, head_parts
from .graph import CachedGraph
from .propagation import mix, with_labels
from .runtime import Network
from .scores import Scores, classified, ranked
from .student import OVERFLOW, Student, non_finite_rows


class Scorer:
    def __init__(self, bundle: Bundle, graph: CachedGraph, student: Student, device: str) -> None:
        self._manifest, self._graph, self._student = bundle.manifest, graph, student
        self._propagation, self._calibration = bundle.manifest.propagation, bundle.manifest.calibration
        self._head = Network(bundle.path / HEAD, device) if self._propagation.kind == "head" else None
        self._featureless = np.zeros(0, np.float32) if student.vectorize.width == 0 else None
        if self._head:
            self._head.warm_up()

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
        return Scores(
            [request] if nodes is None else nodes, gamma, bool(request.get("explain")), nodes is not None
        )

    def predictions(self, request: Mapping[str, Any], scores: Scores) -> list[dict[str, Any]]:
        classes, top_k, coverage = self._manifest.classes, request.get("top_k"), request.get("coverage")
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
        ids: list[str | None] = []
        vectors: list[np.ndarray] = []
        total = 0
        for request in requests:
            self._vectorize(request, ids, vectors)
            total += len(request.items)
        fresh_own, fresh_messages, overflowed = self._student(ids, vectors) if ids else (None, None, [])

        own = np.zeros((total, *self._graph.own.shape), np.float32)
        mean = np.zeros((total, *self._graph.messages.shape), np.float32)
        degrees, shares, temperatures = [0] * total, [1.0] * total, [1.0] * total
        fitted_gamma, calibration = self._propagation.gamma, self._calibration
        start = 0
        for request in requests:
            if overflowed:
                for at in np.flatnonzero(np.isin(np.array(request.fresh, float), overflowed))[:1]:
                    request.fail(int(at), InputError(OVERFLOW))
            if request.gamma is None:
                request.gamma = fitted_gamma
            if request.error is None:
                self._gather(request, start, own, mean, fresh_own, fresh_messages)
            for at, used in enumerate(request.neighbors_used, start):
                if used:
                    degrees[at], shares[at] = used, request.gamma
                if calibration:
                    temperatures[at] = calibration.temperature(used, request.gamma, fitted_gamma)
            if request.error is not None:
                own[start : start + len(request.items)] = 1  # Any harmless value: these rows are not read.
            start += len(request.items)

        if self._head is None:
            probabilities = mix(own, mean, _column(shares))
        else:
            probabilities = self._combine(requests, own, mean, degrees)
        if calibration:
            probabilities = temper(probabilities, _column(temperatures))
        start = 0
        for request in requests:
            request.probabilities = probabilities[start : (start := start + len(request.items))]

    def _vectorize(self, request: Scores, ids: list[str | None], vectors: list[np.ndarray]) -> None:
        for at, node in enumerate(request.items):
            node_id = node.get("id")
            if node_id is not None:
                node_id = str(node_id)
            try:
                vector, unseen = self._student.vectorize(node)
            except InputError as error:
                return request.fail(at, error)
            if vector is None and node.get("neighbors") is not None:
                vector = self._featureless
            request.ids.append(node_id)
            request.unseen_categories += unseen
            if vector is None:
                request.fresh.append(None)
            else:
                request.fresh.append(len(ids))
                ids.append(node_id)
                vectors.append(vector)

    def _gather(
        self, request: Scores, start: int, own: np.ndarray, mean: np.ndarray, fresh_own: Any, fresh: Any
    ) -> None:
        """Write the request's rows of `own` and `mean`, from `start` on."""
        graph = self._graph
        for at, node in enumerate(request.items):
            node_id, position, peers = request.ids[at], request.fresh[at], ()
            try:
                with graph.lock:
                    row = None if node_id is None else graph.find(node_id)
                    own[start + at] = (
                        self._stored_own(node_id, row) if position is None else fresh_own[position]
                    )
                    if node.get("neighbors") is not None or node.get("neighbor_weights") is not None:
                        rows, peers, weights = self._listed(request, at)
                    elif row is not None:
                        rows, weights = graph.senders(row)
                    else:
                        rows, weights = np.zeros(0, np.int32), None
                    messages = graph.messages.take(rows)
                    if peers:
                        messages = np.concatenate((messages, self._unlabelled(fresh[[p for _, p in peers]])))
                    if used := len(messages):
                        shares_of(used, weights).dot(messages, mean[start + at])
                    request.neighbors_used.append(used)
                    if request.explain:
                        parts = self._parts(own[start + at], messages, weights, request.gamma or 0.0)
                        request.explanations.append(
                            explanation(parts, partial(self._neighbor_id, rows, peers))
                        )
            except OneHopError as error:
                return request.fail(at, error)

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

    def _listed(
        self, request: Scores, at: int
    ) -> tuple[np.ndarray, list[tuple[str, int]], np.ndarray | None]:
        """A node's own list as graph rows, (id, position) of peers in its request, and their weights."""
        node, graph = request.items[at], self._graph
        names, given = list(map(str, node.get("neighbors") or ())), node.get("neighbor_weights")
        if given is not None and (len(given) != len(names) or node.get("neighbors") is None):
            raise InputError(
                f"neighbor_weights: found {len(given)}, expected one for each of {len(names)} neighbors"
            )
        listed: dict[Any, Any] = (
            dict.fromkeys(names) if given is None else dict(zip(names, given, strict=True))
        )
        listed.pop(request.ids[at], None)
        rows: dict[str, int] = {}
        peers: dict[str, int] = {}
        for name in listed:
            row = graph.find(name)
            if row is not None and row not in graph.unusable:
                rows[name] = row
            elif (position := self._peer(request, name)) is not None:
                peers[name] = position
            else:
                request.unknown_neighbors.setdefault(at, []).append(name)
        weights = None if given is None else np.array([listed[name] for name in (*rows, *peers)], np.float64)
        return np.array(list(rows.values()), np.intp), list(peers.items()), weights

    def _peer(self, request: Scores, name: str) -> int | None:
        if request.peers is None:
            request.peers = {}
            for node_id, position in zip(request.ids, request.fresh, strict=True):
                request.peers[node_id] = -1 if node_id in request.peers else position
        if (position := request.peers.get(name)) == -1:
            raise InputError(f"neighbors: found {brief(name)}, the id of several nodes here, expected of one")
        return position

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
        self, requests: Sequence[Scores], own: np.ndarray, mean: np.ndarray, degrees: list[int]
    ) -> np.ndarray:
        if not degrees:
            return np.zeros((0, len(self._manifest.classes)))
        probabilities = self._run_head(own, mean, degrees)
        if overflowed := non_finite_rows(probabilities):
            owners = [(request, at) for request in requests for at in range(len(request.items))]
            for row in overflowed:
                owners[row][0].fail(owners[row][1], InputError(OVERFLOW))
            probabilities[overflowed] = 1
        return probabilities


def _column(values: list[float]) -> float | np.ndarray:
    """A single node's value stays a number: broadcasting costs more than the arithmetic."""
    return values[0] if len(values) == 1 else np.array(values, np.float32)[:, None]
