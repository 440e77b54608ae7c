"""Plain nodes through the compiled kernels, for a model that they can run whole.

The lone requests that arrive together go from bytes to bytes in four compiled calls, and so does a batch.
Anything else, errors too, is left to the general path.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import orjson

from .adjacency import NO_WEIGHTS, NOBODY
from .backends import Model
from .block import Block
from .bundle import Bundle
from .classes import Classes
from .compiled.hop import FRESH, SKIPPED, STORED, answer_nodes
from .compiled.lookup import distinct_neighbors
from .compiled.program import Program
from .graph import CachedGraph
from .reader import Reader
from .scores import Scores
from .student import Student

_BLEND = np.zeros((0, 9), np.int64), np.zeros(0, np.float32)
_NO_OVERRIDES = np.zeros((0, 2), np.int64), NOBODY, NO_WEIGHTS
_FIELDS = frozenset({"id", "features", "sparse_features", "neighbors", "model", "top_k"})

Overrides = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Neighbors in place of the bundle's, as `answer_nodes` takes them: spans, rows and weights."""


class Answered(NamedTuple):
    answers: Sequence[bytes | None]
    """For each body; None if it needs the general path."""
    winners: list[int]
    """The winning class of each answer."""
    unseen_categories: int

    @classmethod
    def none(cls, bodies: Sequence[bytes]) -> Self:
        return cls([None] * len(bodies), [], 0)


class Express:
    def __init__(
        self, bundle: Bundle, graph: CachedGraph, student: Student, reader: Reader, head: Program | None
    ) -> None:
        program = student.model.program
        assert program is not None
        self.crossover = student.model.crossover
        """So many nodes together are better sent to the GPU."""
        self._graph, self._classes, self._manifest = graph, Classes(bundle.manifest.classes), bundle.manifest
        self._programs = program.code, program.memory, program.output_width
        self._programs += (head.code, head.memory) if head else _BLEND
        self._at_once = program.rows_at_once
        self.inputs, self._reader = program.input_width, reader
        self._no_features = np.zeros((1, self.inputs), np.float32)
        self._lone = np.zeros(1, np.int64), np.zeros(1, np.int64), np.zeros((1, 2), np.int64)
        """Room for `score`, guarded by the graph's lock."""
        self._usual = self._settings(bundle.manifest.propagation.gamma)
        self._quoted = orjson.dumps(bundle.name)
        self._ending = b',"model":%b,"version":%d}' % (self._quoted, bundle.version)
        self._reads_bodies = self.inputs == bundle.manifest.features.width  # No request has frozen inputs.

    @classmethod
    def of(
        cls, bundle: Bundle, graph: CachedGraph, student: Student, reader: Reader, head: Model | None
    ) -> Self | None:
        """The kernels trust their arrays' sizes, so those are checked here."""
        own, message, classes = graph.own.shape[0], graph.messages.shape[0], len(bundle.manifest.classes)
        if student.model.program is None or student.model.outputs["own"] != own:
            return None
        if head is None:
            return cls(bundle, graph, student, reader, None) if own == message == classes else None
        fits = head.program and [*head.inputs.values(), *head.outputs.values()] == [own, message, 1, classes]
        return cls(bundle, graph, student, reader, head.program) if fits else None

    def suits(self, request: dict[str, object], scores: Scores) -> bool:
        """Whether `answer` is likely to take requests like this one."""
        plain = _FIELDS.issuperset(request) and not (scores.unknown_neighbors or self._graph.unusable)
        return self._reads_bodies and plain

    def answer(self, bodies: Sequence[bytes], named: bool) -> Answered:
        """`named` says whether the bodies name the model."""
        read = self._reader.requests(bodies, self._quoted if named else b"") if self._reads_bodies else None
        if read is None:
            return Answered.none(bodies)
        block, top_k, unseen = read
        result, status = np.zeros((len(bodies), len(self._classes.names)), np.float32), block.status
        with self._graph.lock:
            self._hop(None, block.x, *self._locate(block, status), status, result)
        written, found = self._classes.written(result, status, top_k, block.ids, self._ending)
        text, used, (ends, winners) = written.tobytes(), status.tolist(), found.tolist()
        answers = [None if n < 0 else text[a:b] for n, a, b in zip(used, [0, *ends], ends, strict=False)]
        if SKIPPED in used:
            winners, unseen = list(compress(winners, answers)), [at for at in unseen if answers[at]]
        return Answered(answers, winners, len(unseen))

    def score_block(self, request: Scores, block: Block, x: np.ndarray) -> bool:
        """Fill in the request, unless some node needs the general path. `x` is its checked vectors."""
        if not self._reads_bodies or len(block) >= self.crossover:
            return False
        result, status = np.empty((len(block), len(self._classes.names)), np.float32), block.status.copy()
        for start in range(0, len(block), self._at_once):
            part = block.part(span := slice(start, start + self._at_once))
            with self._graph.lock:
                self._hop(
                    request.gamma, x[span], *self._locate(part, status[span]), status[span], result[span]
                )
        if SKIPPED in (used := status.tolist()):
            return False
        request.probabilities, request.neighbors_used = result, used
        return True

    def score(
        self,
        x: np.ndarray | None,
        row: int | None,
        senders: np.ndarray,
        weights: np.ndarray | None,
        gamma: float | None,
    ) -> np.ndarray | None:
        """Probabilities [1, classes] from a node's inputs `x` or else its `row`; None on an overflow.

        The caller holds the graph's lock.
        """
        result = np.empty((1, len(self._classes.names)), np.float32)
        status, rows, spans = self._lone
        status[0], rows[0], spans[0, 1] = STORED if x is None else FRESH, row or 0, len(senders)
        lists = spans, senders, NO_WEIGHTS if weights is None else weights
        self._hop(gamma, self._no_features if x is None else x[None], rows, lists, status, result)
        return None if status[0] == SKIPPED else result

    def _hop(
        self,
        gamma: float | None,
        x: np.ndarray,
        rows: np.ndarray,
        lists: Overrides,
        status: np.ndarray,
        result: np.ndarray,
    ) -> None:
        graph, settings = self._graph, self._usual if gamma is None else self._settings(gamma)
        cache = graph.own.stored, graph.own.added, graph.messages.stored, graph.messages.added
        answer_nodes(
            *self._programs, settings, x, *cache, rows, *graph.incoming.arrays, *lists, status, result
        )

    def _locate(self, block: Block, status: np.ndarray) -> tuple[np.ndarray, Overrides]:
        """The nodes' rows, and the lists that they give or that writes have changed."""
        graph, edges, given = self._graph, self._graph.incoming, block.lists
        rows = graph.find_all(block.ids)
        if graph.unusable:
            status[:] = SKIPPED
        if given is None and not edges.has_changes:
            return rows, _NO_OVERRIDES
        spans, listed = np.full((len(rows), 2), -1), NOBODY
        if given:
            listed = distinct_neighbors(graph.find_all(given.ids), given.ends, given.given, rows, spans)
            status[spans[:, 1] < spans[:, 0]] = SKIPPED
        changed = [(at, row) for at, row in edges.changes_among(rows) if spans[at, 0] < 0]
        if not changed:
            return rows, (spans, listed, NO_WEIGHTS)
        parts, weights, end = [listed], [np.ones(len(listed), np.float32)], len(listed)
        copied: dict[int, tuple[int, int]] = {}  # A hub's list is copied once, however often it is named.
        for at, row in changed:
            if row not in copied:
                senders, known = edges[row]
                copied[row] = end, (end := end + len(senders))
                parts.append(senders)
                weights.append(np.ones(len(senders), np.float32) if known is None else known)
            spans[at] = copied[row]
        return rows, (spans, np.concatenate(parts), np.concatenate(weights))

    def _settings(self, gamma: float) -> np.ndarray:
        fitted, usual = self._manifest.calibration, self._manifest.propagation.gamma
        return np.array(
            [gamma, *(fitted.temperature(used, gamma, usual) if fitted else 0 for used in (0, 1))], float
        )
