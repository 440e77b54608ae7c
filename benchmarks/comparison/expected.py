"""What a server must answer to be timed: the probabilities for a workload's first requests."""

import sys
from functools import cache

import numpy as np

from onehop.core import Predictor
from onehop.core.bundle import HEAD, STUDENT
from onehop.core.runtime import open_session
from onehop.core.vectors import Vectorizer

from .subjects import HUB_DEGREE, Subject
from .workloads import Request, Workload, nodes_of

CHECKED = 8
TOLERANCE = 2e-4


def _checked(workload: Workload) -> list[Request]:
    return [node for request in workload.requests[:CHECKED] for node in nodes_of(request)]


@cache
def _predictor(subject: Subject) -> Predictor:
    return Predictor(subject.bundle, "cpu", threads=1)


@cache
def of_bundle(workload: Workload) -> np.ndarray:
    """The bundle's answers in this process. Neighbors must count, or propagation would go untimed."""
    if workload.form == "graph":
        answers = map(_predictor(workload.subject).predict, workload.requests[:CHECKED])
        return np.array([list(answer["probabilities"].values()) for answer in answers])
    nodes, predictor = _checked(workload), _predictor(workload.subject)
    linked = predictor.score(nodes)
    isolated = predictor.score([node | {"neighbors": []} for node in nodes])
    if np.allclose(linked.probabilities, isolated.probabilities):
        sys.exit(f"{workload.key}: the neighbors change no answer of {workload.subject.bundle}")
    if (isolated.probabilities.argmax(1) != alone(workload).argmax(1)).any():
        sys.exit(f"{workload.key}: without neighbors, OneHop and its ONNX file choose different classes")
    if workload.hubs and min(linked.neighbors_used) < HUB_DEGREE:
        sys.exit(f"{workload.key}: found {min(linked.neighbors_used)} neighbors, expected {HUB_DEGREE}")
    return np.array(linked.probabilities)


@cache
def alone(workload: Workload) -> np.ndarray:
    """The ONNX files' answers, with no neighbors and no calibration."""
    subject, nodes = workload.subject, _checked(workload)
    if workload.form == "id":
        x = subject.x[_rows(workload)]
    else:
        vectorize = Vectorizer(_predictor(subject).manifest.features)
        x = np.array([vectorize(node)[0] for node in nodes], np.float32)
    own = open_session(subject.bundle / STUDENT, "cpu", 1).run(["own"], {"features": x})[0]
    if not (subject.bundle / HEAD).exists():
        return own
    head = open_session(subject.bundle / HEAD, "cpu", 1)
    blank = {port.name: np.zeros((len(x), port.shape[1]), np.float32) for port in head.get_inputs()}
    return head.run(None, blank | {"own": own})[0]


@cache
def of_teacher(workload: Workload) -> np.ndarray:
    """The teacher's answers from the whole graph at once."""
    return np.load(workload.subject.in_pyg)["answers"][_rows(workload)]


def _rows(workload: Workload) -> list[int]:
    rows = {name: row for row, name in enumerate(workload.subject.graph.ids)}
    return [rows[node["id"]] for node in _checked(workload)]
