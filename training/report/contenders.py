"""The models that a report compares, and their answers for the test nodes."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..distill import distill
from ..graph import Graph
from ..inputs import Inputs
from ..served import Served
from ..split import Split
from ..task import Task
from ..teachers import Teacher
from ..trees import Trees

TITLES = {
    "majority": "Commonest class",
    "mlp": "Plain MLP",
    "trees": "Boosted trees",
    "neighbor_trees": "Trees + neighbor means",
    "teacher": "Teacher",
    "student": "Student alone",
    "served": "Served",
}


class Answers(NamedTuple):
    """Probabilities [test nodes, classes], with the nodes' edges and without."""

    linked: np.ndarray
    alone: np.ndarray


def compare(
    served: Served,
    teacher: Teacher | None,
    task: Task,
    inputs: Inputs,
    graph: Graph,
    split: Split,
    seed: int,
    baselines: bool,
) -> dict[str, Answers]:
    """Every model learns from the same task, and answers on the whole graph."""
    x, rows = inputs.x, split.test
    adjacencies = graph.adjacency, csr_array(graph.adjacency.shape, dtype=np.float32)
    shares = np.bincount(graph.labels[split.train], minlength=task.classes) / len(split.train)
    answers = {"majority": _graph_free(np.tile(shares, (len(rows), 1)))}
    if baselines:
        answers["mlp"] = _graph_free(distill(task, "mlp", seed=seed).states(x[rows])[0])
        trees = Trees(task, x[task.nodes], False, seed)
        answers["trees"] = _graph_free(trees.probabilities(x, graph.adjacency, rows))
        trees = Trees(task, x[task.nodes], True, seed)
        answers["neighbor_trees"] = Answers(*(trees.probabilities(x, edges, rows) for edges in adjacencies))
    if teacher is not None:
        answers["teacher"] = Answers(*(teacher.probabilities(x, edges)[rows] for edges in adjacencies))
    alone = served.alone(rows)
    return answers | {"student": _graph_free(alone), "served": Answers(served.linked(rows), alone)}


def _graph_free(probabilities: np.ndarray) -> Answers:
    return Answers(probabilities, probabilities)
