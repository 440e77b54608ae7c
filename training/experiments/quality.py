"""Measurements of a trained model's answers on test nodes."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array, triu
from sklearn.manifold import TSNE

from ...core.propagation import blend, mix
from ..gamma import ValidationHop, mean_and_degree
from ..graph import adjacency_of
from ..methods import Distilled
from ..methods.base import SoftmaxStudent
from ..scoring import accuracy_and_f1
from ..sparse import features_of
from ..teachers import Teacher
from .plan import Measurement
from .trial import Model, Trial

_MOST_RANDOM_EDGES = 10_000_000
_PLOTTED = 1000


@dataclass(frozen=True)
class Score(Measurement):
    """Accuracy and macro-F1 in percent. Seen test nodes are scored without the hidden nodes' edges."""

    model: Model
    hop: float | Literal["chosen", "equal"] | None = None
    """In place of the model's own propagation: a gamma, the one that validation chooses, or an equal weight
    for the node and each neighbor."""

    def __call__(self, trial: Trial) -> dict[str, Any]:
        problem = trial.prepared(self.model.setup)[0]
        trained, split = trial.trained(self.model), problem.split

        def scores(adjacency: csr_array, nodes: np.ndarray) -> list[float]:
            answers = self._answers(trial, adjacency)[nodes]
            return [100 * share for share in accuracy_and_f1(answers.argmax(1), problem.labels[nodes])]

        seen, unseen = split.test[~split.hidden[split.test]], np.flatnonzero(split.hidden)
        shown = diags_array((~split.hidden).astype(np.float32))
        accuracy, f1 = scores(csr_array(shown @ problem.adjacency @ shown), seen)
        result = {
            "accuracy": accuracy,
            "f1": f1,
            "validation": trained.fit.score,
            "epochs": trained.fit.epochs,
        }
        if len(unseen):
            result["unseen"], result["unseen_f1"] = scores(problem.adjacency, unseen)
            result["production"] = 0.8 * accuracy + 0.2 * result["unseen"]
        return result

    def _answers(self, trial: Trial, adjacency: csr_array) -> np.ndarray:
        problem, task = trial.prepared(self.model.setup)
        trained = trial.trained(self.model)
        if isinstance(trained, Teacher) and adjacency.nnz == task.fitting.adjacency.nnz:
            answers = np.zeros((task.size, task.classes), np.float32)
            answers[task.visible] = trained.lesson[1].softmax(1).cpu().numpy()
            return answers
        if self.hop is None:
            return trained.probabilities(problem.x, adjacency)
        assert isinstance(trained, Distilled)
        own = (
            trained.states(problem.x)[0]
            if trained.head is None
            else trained.probabilities(problem.x, adjacency)
        )
        mean, degree = mean_and_degree(own, adjacency)
        if self.hop == "chosen":
            validation = ValidationHop(task)
            return blend(own, mean, degree, validation.choose_gamma(own[task.nodes[validation.rows]]))
        if self.hop == "equal":
            return mix(own, mean, 1 / (degree[:, None] + 1))
        return blend(own, mean, degree, self.hop)


@dataclass(frozen=True)
class Corrupted(Measurement):
    """Test accuracy of a model trained on clean edges and asked on damaged ones."""

    model: Model
    deleted: float = 0.0
    """The share of edges that are removed."""
    coin: float = 0.0
    """The chance that each entry of the adjacency matrix is replaced by the toss of a coin."""

    def __call__(self, trial: Trial) -> dict[str, Any]:
        problem, rng = trial.prepared(self.model.setup)[0], np.random.default_rng(trial.seed)
        directed, nodes = trial.subject.graph.directed, len(problem.labels)
        edges = (problem.adjacency if directed else triu(problem.adjacency)).tocoo()
        kept = rng.random(edges.nnz) >= self.deleted + self.coin
        heads = min(round(self.coin * nodes**2 / (2 if directed else 4)), _MOST_RANDOM_EDGES)
        source, target = np.hstack(
            [np.stack([edges.col, edges.row])[:, kept], rng.integers(nodes, size=(2, heads))]
        )
        weight = np.append(edges.data[kept], np.full(heads, edges.data.mean() if edges.nnz else 1))
        answers = trial.trained(self.model).probabilities(
            problem.x, adjacency_of(source, target, weight, nodes, directed)
        )
        test = problem.split.test
        return {"accuracy": 100 * accuracy_and_f1(answers[test].argmax(1), problem.labels[test])[0]}


@dataclass(frozen=True)
class Embedding(Measurement):
    """t-SNE of a student's embeddings of test nodes."""

    model: Model

    def __call__(self, trial: Trial) -> dict[str, Any]:
        problem, trained = trial.prepared(self.model.setup)[0], trial.trained(self.model)
        assert isinstance(trained, Distilled)
        assert isinstance(trained.student, SoftmaxStudent)
        nodes = np.random.default_rng(trial.seed).permutation(problem.split.test)[:_PLOTTED]
        network: Any = trained.student.network
        with torch.no_grad():
            z = network.rest(network.first(features_of(problem.x[nodes], torch.device("cpu"))))[0].numpy()
        tsne = TSNE(perplexity=min(30, len(nodes) / 4), metric="cosine", random_state=trial.seed)
        points = np.column_stack([tsne.fit_transform(z), problem.labels[nodes]]).astype(float).round(2)
        return Score(self.model)(trial) | {"points": points.tolist()}
