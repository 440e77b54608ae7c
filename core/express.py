"""Lone nodes through the compiled kernels, for a model that they can run whole.

A plain request is an id, features or both. All those that arrive together go from bytes to bytes in four
compiled calls, though raw columns are read in Python. Anything else, errors too, is left to the general path.
"""

import re
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import orjson

from .adjacency import NO_WEIGHTS
from .backends import Model
from .bundle import Bundle
from .classes import Classes
from .compiled.kernels import FRESH, SKIPPED, STORED, answer_nodes
from .compiled.lifting import read_nodes
from .compiled.program import Program
from .contract import Limits, check_request
from .errors import OneHopError
from .graph import CachedGraph
from .parsing import load_json
from .scores import name_of
from .strings import Strings
from .student import Student

_BLEND = np.zeros((0, 6), np.int64), np.zeros(0, np.float32)
_FIRST_ROW = np.zeros(1, np.int64)
_ONE_NODE = Limits(batch=1, neighbors=0)
_COLUMNS = re.compile(rb'"features"\s*:\s*\{')
_FIELDS = frozenset({"id", "features", "sparse_features", "model"})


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
    def __init__(self, bundle: Bundle, graph: CachedGraph, student: Student, head: Program | None) -> None:
        program = student.model.program
        assert program is not None
        self.crossover = student.model.crossover
        """So many nodes together are better sent to the GPU."""
        self._graph, self._classes, self._manifest = graph, Classes(bundle.manifest.classes), bundle.manifest
        self._programs = program.code, program.memory, *((head.code, head.memory) if head else _BLEND)
        self._outputs, self.inputs = program.output_width, program.input_width
        self._no_features = np.zeros((1, self.inputs), np.float32)
        self._usual = self._settings(bundle.manifest.propagation.gamma)
        self._name, self._quoted = bundle.name, orjson.dumps(bundle.name)
        self._vectorize, self._takes_columns = student.vectorize, bool(bundle.manifest.features.columns)
        self._ending = b',"model":%b,"version":%d}' % (self._quoted, bundle.version)
        # Indices are read as float32, and frozen inputs are not in a request.
        self._reads_bodies = self.inputs == bundle.manifest.features.width < 1 << 24

    @classmethod
    def of(cls, bundle: Bundle, graph: CachedGraph, student: Student, head: Model | None) -> Self | None:
        """The kernels trust their arrays' sizes, so those are checked here."""
        own, message, classes = graph.own.shape[0], graph.messages.shape[0], len(bundle.manifest.classes)
        if student.model.program is None or student.model.outputs["own"] != own:
            return None
        if head is None:
            return cls(bundle, graph, student, None) if own == message == classes else None
        fits = head.program and [*head.inputs.values(), *head.outputs.values()] == [own, message, 1, classes]
        return cls(bundle, graph, student, head.program) if fits else None

    def suits(self, request: dict[str, object]) -> bool:
        """Whether `answer` is likely to take requests like this one."""
        return self._reads_bodies and _FIELDS.issuperset(request)

    def answer(self, bodies: Sequence[bytes], named: bool) -> Answered:
        """`named` says whether the bodies name the model."""
        if not self._reads_bodies:
            return Answered.none(bodies)
        graph, edges, count = self._graph, self._graph.incoming, len(bodies)
        x, status, unseen = np.empty((count, self.inputs), np.float32), np.empty(count, np.int64), []
        if self._takes_columns and _COLUMNS.search(bodies[0]):
            ids, unseen = self._read_columns(bodies, self._name if named else None, x, status)
        else:
            joined = b"\0".join([*bodies, b""])
            ids = Strings(np.empty(len(joined), np.uint8), np.empty(count + 1, np.int64))
            if not read_nodes(joined, self._quoted if named else b"", x, status, ids.data, ids.offsets):
                return Answered.none(bodies)
        result = np.zeros((count, len(self._classes.names)))
        with graph.lock:
            rows = graph.find_all(ids)
            if graph.unusable or edges.has_changes:
                status[edges.changed(rows) | bool(graph.unusable)] = SKIPPED
            arrays = graph.own.stored, rows, *edges.arrays, graph.messages.stored, graph.messages.added
            answer_nodes(*self._programs, self._outputs, self._usual, x, *arrays, status, result)
        text, ends, winners = self._classes.written(result, status, ids, self._ending)
        used = status.tolist()
        answers = [None if n < 0 else text[a:b] for n, a, b in zip(used, [0, *ends], ends, strict=False)]
        if SKIPPED in used:
            winners = list(compress(winners, answers))
        return Answered(answers, winners, sum(compress(unseen, answers)))

    def _read_columns(
        self, bodies: Sequence[bytes], model: str | None, x: np.ndarray, status: np.ndarray
    ) -> tuple[Strings, list[int]]:
        """As `read_nodes`, but with the general parser and encoder. Also each node's unseen categories."""
        ids, unseen = [""] * len(bodies), [0] * len(bodies)
        status[:] = SKIPPED
        for at, body in enumerate(bodies):
            try:
                request = check_request(load_json(body), _ONE_NODE)
                if _FIELDS.issuperset(request) and request.get("model") == model and request.get("id") != "":
                    vector, unseen[at] = self._vectorize(request)
                    ids[at], status[at] = name_of(request) or "", STORED if vector is None else FRESH
                    if vector is not None:
                        x[at] = vector
            except OneHopError:
                continue
        return Strings.of(ids), unseen

    def score(
        self,
        x: np.ndarray | None,
        own: np.ndarray | None,
        senders: np.ndarray,
        weights: np.ndarray | None,
        gamma: float | None,
    ) -> np.ndarray | None:
        """Probabilities [1, classes] from a node's inputs `x` or else its `own` state; None on an overflow.

        The caller holds the graph's lock.
        """
        graph, result = self._graph, np.empty((1, len(self._classes.names)))
        status = np.array([STORED if x is None else FRESH])
        answer_nodes(
            *self._programs,
            self._outputs,
            self._usual if gamma is None else self._settings(gamma),
            self._no_features if x is None else x[None],
            graph.own.stored if own is None else own[None],
            _FIRST_ROW,
            np.array([0, len(senders)]),
            senders,
            NO_WEIGHTS if weights is None else weights,
            graph.messages.stored,
            graph.messages.added,
            status,
            result,
        )
        return None if status[0] == SKIPPED else result

    def _settings(self, gamma: float) -> np.ndarray:
        fitted, usual = self._manifest.calibration, self._manifest.propagation.gamma
        return np.array(
            [gamma, *(fitted.temperature(used, gamma, usual) if fitted else 0 for used in (0, 1))], float
        )
