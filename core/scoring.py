"""Probabilities for the nodes of many requests, with one run of the student."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from .adjacency import NOBODY, shares_of
from .backends import Model
from .block import Block
from .bundle import HEAD, Bundle
from .calibration import temper
from .compiled.hop import FRESH, stored_means
from .contract import Limits
from .device import Device
from .errors import InputError, NotFoundError, OneHopError, brief
from .explanation import Parts, blend_parts, explanation, head_parts
from .express import Express
from .graph import CachedGraph
from .listed import Listed, listed_neighbors
from .parsing import Unread
from .presenting import Presenter
from .propagation import mix, with_labels
from .reader import Reader
from .scores import Scores, name_of
from .strings import Strings
from .student import OVERFLOW, Student, non_finite_rows

_LOCKED_NODES = 256
"""How many nodes are read from the graph before a write gets its turn."""


class Scorer:
    def __init__(
        self, bundle: Bundle, graph: CachedGraph, student: Student, device: Device, limits: Limits
    ) -> None:
        self._manifest, self._graph, self._student = bundle.manifest, graph, student
        self._propagation, self._calibration = bundle.manifest.propagation, bundle.manifest.calibration
        self.predictions, self._gamma = Presenter(bundle.manifest), self._propagation.gamma
        self._featureless = np.zeros(0, np.float32) if student.vectorize.width == 0 else None
        self._head, ports = None, ("own", "mean", "degree", "probabilities")
        if self._propagation.kind == "head":
            self._head = Model(bundle.path / HEAD, ports, device)
        self._reader, self._limits = Reader(student.vectorize.encoder, limits), limits
        self.express = Express.of(bundle, graph, student, self._reader, self._head)
        self.gains_from_batching = self.express is None or self.express.crossover < math.inf

    def begin(self, request: Mapping[str, Any]) -> Scores:
        gamma, nodes, unseen = request.get("gamma"), request.get("nodes"), []
        if isinstance(nodes, Unread):  # First, so that a fault in the JSON comes before one in the options.
            if (read := self._reader.batch(nodes)) is None:
                return self.begin(nodes.parse(request, self._limits))
            nodes, _, unseen = read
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
        if nodes is None:
            return Scores([request], gamma, bool(request.get("explain")), False)
        scores = Scores(nodes, gamma, bool(request.get("explain")), True)
        if isinstance(nodes, Block):
            scores.keys, scores.unseen_categories = nodes.ids, len(unseen)
            scores.matrix = nodes.x if (nodes.status == FRESH).all() else None
        else:
            scores.keys, scores.matrix = _keys(nodes), request.get("matrix")
        return scores

    def neighbors_read(self, scores: Scores) -> int:
        """How many cached neighbors the request's nodes have, which is most of its cost."""
        with self._graph.lock:
            rows = self._graph.find_all(scores.keys if scores.batch else _keys(scores.items))
            return int(self._graph.incoming.degrees(rows).sum())

    def __call__(self, requests: Sequence[Scores]) -> None:
        """Fill in each request. One that fails does not affect the others."""
        if self.express and len(requests) < self.express.crossover:
            requests = [request for request in requests if not self._score_express(request, self.express)]
        if requests:
            self._score_together(requests)

    def _score_express(self, request: Scores, express: Express) -> bool:
        """False leaves the request, untouched, to `_score_together`."""
        if request.explain:
            return False
        if not request.batch:
            self._score_lone(request, express)
            return True
        if not isinstance(block := request.items, Block):
            return False
        x = block.x if request.matrix is None else self._student.vectorize.matrix(request.matrix)
        return x is not None and express.score_block(request, block, x)

    def _score_listed(self, request: Scores, vectors: np.ndarray | list[np.ndarray]) -> bool:
        """A batch of dicts as a block, so that it gets the answers that its JSON would, to the last bit."""
        nodes = request.items
        if not (self.express and request.batch) or request.explain or request.error:
            return False
        if isinstance(nodes, Block) or any(_having(nodes, "neighbor_weights")):
            return False
        block = Block.of_nodes(nodes, request.keys, request.fresh, vectors)
        return self.express.score_block(request, block, block.x)

    def _score_lone(self, request: Scores, express: Express) -> None:
        (node,), graph = request.items, self._graph
        node_id = name_of(node)
        try:
            x, request.unseen_categories = self._vector(node)
            if x is not None and len(x) != express.inputs:
                (x,) = self._student.inputs([node_id], [x])
            with graph.lock:
                row = None if node_id is None else graph.find(node_id)
                if x is None:
                    self._stored_own(node_id, row)  # For its errors.
                senders, _, weights = self._neighborhood(request, 0, node_id, row)
                probabilities = express.score(x, row, senders, weights, request.gamma)
            if probabilities is None:
                raise InputError(OVERFLOW)
            request.probabilities, request.neighbors_used = probabilities, [len(senders)]
        except OneHopError as error:
            request.fail(0, error)

    def _score_together(self, requests: Sequence[Scores]) -> None:
        """With one run of the student, and one of the head."""
        parts, count = [], 0
        for request in requests:
            if len(part := self._vectorize(request, count)):
                parts.append(part)
                count += len(part)
        vectors = parts[0] if len(parts) == 1 else list(chain.from_iterable(parts))
        if len(requests) == 1 and self._score_listed(requests[0], vectors):
            return
        pairs = chain.from_iterable(zip(each.items, each.fresh, strict=False) for each in requests)
        ids = (name_of(node) for node, position in pairs if position is not None)
        fresh_own, fresh_messages, overflowed = self._student(ids, vectors) if count else (None, None, [])

        total = sum(len(request.items) for request in requests)
        own = np.zeros((total, *self._graph.own.shape), np.float32)
        mean = np.zeros((total, *self._graph.messages.shape), np.float32)
        degrees = np.zeros(total, np.int64)
        shares, temperatures = np.ones((total, 1), np.float32), np.ones(total)
        calibration, start = self._calibration, 0
        for request in requests:
            span = slice(start, start := start + len(request.items))
            if overflowed:
                for at in np.flatnonzero(np.isin(np.array(request.fresh, float), overflowed))[:1]:
                    request.fail(int(at), InputError(OVERFLOW))
            gamma = request.gamma = self._gamma if request.gamma is None else request.gamma
            if request.error is None:
                self._gather(request, own[span], mean[span], degrees[span], fresh_own, fresh_messages)
            if request.error is not None:
                own[span] = 1  # Any harmless value: these rows are not read.
                continue
            request.neighbors_used = degrees[span].tolist()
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

    def _vectorize(self, request: Scores, first: int) -> np.ndarray | list[np.ndarray]:
        """The vectors of those nodes that bring features. They start at the student's row `first`."""
        nodes, vectors, fresh = request.items, [], []
        matrix = None if request.matrix is None else self._student.vectorize.matrix(request.matrix)
        if matrix is not None and not any(_having(nodes, "sparse_features")):
            request.fresh = range(first, first + len(nodes))
            return matrix
        for at, node in enumerate(nodes):
            try:
                vector, unseen = self._vector(node)
            except InputError as error:
                request.fail(at, error)
                break
            request.unseen_categories += unseen
            fresh.append(None if vector is None else first + len(vectors))
            if vector is not None:
                vectors.append(vector)
        request.fresh = fresh
        return vectors

    def _gather(
        self,
        request: Scores,
        own: np.ndarray,
        mean: np.ndarray,
        degrees: np.ndarray,
        fresh_own: Any,
        fresh: Any,
    ) -> None:
        """Write the request's rows of `own`, `mean` and `degrees`. Plain nodes are read all at once."""
        graph, edges, nodes = self._graph, self._graph.incoming, request.items
        keys = request.keys if request.batch else _keys(nodes)
        bare, special = np.zeros(len(nodes), bool), np.full(len(nodes), request.explain)
        special[[at for at, has in enumerate(_having(nodes, "neighbors", "neighbor_weights")) if has]] = True
        if isinstance(request.fresh, range):
            own[:] = fresh_own[request.fresh.start : request.fresh.stop]
        elif not (bare := np.array([position is None for position in request.fresh], bool)).all():
            own[~bare] = fresh_own[[position for position in request.fresh if position is not None]]
        for start in range(0, len(nodes), _LOCKED_NODES):
            span = slice(start, start + _LOCKED_NODES)
            with graph.lock:
                rows = graph.find_all(keys.part(span))
                apart = special[span] | edges.changed(rows) | (bare[span] & (rows < 0)) | bool(graph.unusable)
                rows[apart] = -1
                if (stored := bare[span] & ~apart).any():
                    own[span][stored] = graph.own.take(rows[stored])
                stored_means(*edges.arrays, graph.messages.stored, rows, mean[span], degrees[span])
            for at in (start + apart.nonzero()[0]).tolist():
                try:
                    with graph.lock:
                        degrees[at] = self._gather_one(request, at, own[at], mean[at], fresh)
                except OneHopError as error:
                    return request.fail(at, error)

    def _gather_one(self, request: Scores, at: int, own: np.ndarray, mean: np.ndarray, fresh: Any) -> int:
        """Write one node's `own`, `mean` and any explanation, and return its number of neighbors."""
        node_id = name_of(request.items[at])
        row = None if node_id is None else self._graph.find(node_id)
        if request.fresh[at] is None:
            own[:] = self._stored_own(node_id, row)
        rows, peers, weights = self._neighborhood(request, at, node_id, row)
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
        rows, weights = (NOBODY, None) if row is None else self._graph.senders(row)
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
            return np.zeros((0, len(self._manifest.classes)), np.float32)
        probabilities = self._run_head(own, mean, degrees)
        if overflowed := non_finite_rows(probabilities):
            owners = [(request, at) for request in requests for at in range(len(request.items))]
            for row in overflowed:
                owners[row][0].fail(owners[row][1], InputError(OVERFLOW))
            probabilities[overflowed] = 1
        return probabilities


def _keys(nodes: Sequence[Mapping[str, Any]]) -> Strings:
    return Strings.of([name_of(node) or "" for node in nodes])


def _having(nodes: Sequence[Mapping[str, Any]], *fields: str) -> list[bool]:
    """For each node, whether it has any of `fields`. It may be empty if none has."""
    if isinstance(nodes, Block):
        return nodes.lists.given.tolist() if nodes.lists and "neighbors" in fields else []
    without = frozenset(fields).isdisjoint
    return [not without(node) for node in nodes]
