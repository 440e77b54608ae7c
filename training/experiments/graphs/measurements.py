"""What is measured of a whole-graph model."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from ...graphs.methods import GraphMethod, Model
from ...graphs.perturb import attack, single
from ...graphs.scoring import figures_of
from ...graphs.views import Single
from ...loop import seeded
from ..plan import Measurement
from .subjects import Condition, GraphTrial, Recipe

_CLEAN = Condition()


@dataclass(frozen=True)
class Quality(Measurement):
    recipe: Recipe
    condition: Condition = _CLEAN

    def __call__(self, trial: GraphTrial) -> dict[str, Any]:
        outcome, test = trial.trained(self.recipe, self.condition), trial.split.test
        served = outcome.served
        made = {"served": served.method.name, "taught": served.teacher is not None, "epochs": served.epochs}
        return _figures(trial, served.answers(test)) | made


@dataclass(frozen=True)
class BySize(Measurement):
    """One model for the small graphs and another for the large."""

    method: GraphMethod

    def __call__(self, trial: GraphTrial) -> dict[str, Any]:
        test = trial.split.test
        small, large = (trial.trained(self.method, Condition(half=h)).served.answers(test) for h in (-1, 1))
        return _figures(trial, np.where(trial.halves[test, None] < 0, small, large))


def _figures(trial: GraphTrial, answers: np.ndarray) -> dict[str, float]:
    labels, halves = trial.data.labels[trial.split.test], trial.halves[trial.split.test]
    if not trial.data.classes:
        return figures_of(answers, labels)
    right = 100.0 * (answers.argmax(1) == labels)
    parts = {"accuracy": right, "small": right[halves < 0], "large": right[halves > 0]}
    return {name: float(part.mean()) if len(part) else math.nan for name, part in parts.items()}


@dataclass(frozen=True)
class Attacked(Measurement):
    """Accuracy on up to `graphs` test graphs, each attacked with `budget` of its edges, rounded up."""

    method: GraphMethod
    budget: float
    graphs: int = 40

    def __call__(self, trial: GraphTrial) -> dict[str, Any]:
        model = trial.trained(self.method, _CLEAN).served
        rows, survived = np.random.default_rng(trial.seed).permutation(trial.split.test)[: self.graphs], 0
        for row in rows[model.answers(rows).argmax(1) == trial.data.labels[rows]]:
            graph, label = trial.data.graphs[row], int(trial.data.labels[row])
            with seeded(trial.seed):
                graph = attack(model, graph, label, math.ceil(self.budget * graph.edges.shape[1] / 2))
            survived += int(model.network(Single(single(model, graph))).scores.argmax()) == label
        return {"accuracy": 100 * survived / len(rows)}


@dataclass(frozen=True)
class InformationPlane(Measurement):
    """On the training graphs after each epoch: KL, which is above I(Z; G), and H(Y) - CE, below I(Z; Y)."""

    method: GraphMethod

    def __call__(self, trial: GraphTrial) -> dict[str, Any]:
        task, points = trial.task(_CLEAN), []
        shares = task.targets[task.train].mean(0)
        entropy = float(torch.special.entr(shares).sum())

        def watch(model: Model) -> None:
            total = torch.zeros(2)
            for batch in model.batches(task.train):
                output = model.network(batch)
                loss = cross_entropy(output.scores, task.targets[batch.rows])
                total += torch.stack([output.information, entropy - loss]).cpu() * len(batch.rows)
            points.append([round(value, 4) for value in (total / len(task.train)).tolist()])

        self.method.fit(task, trial.seed, watch=watch)
        return {"kl": points[-1][0], "label_information": points[-1][1], "points": points}


@dataclass(frozen=True)
class EpochTime(Measurement):
    """The median of five, each with its validation pass."""

    method: GraphMethod

    def __call__(self, trial: GraphTrial) -> dict[str, Any]:
        ends = []
        method = replace(self.method, epochs=6)
        method.fit(trial.task(_CLEAN), trial.seed, watch=lambda _: ends.append(time.perf_counter()))
        return {"epoch_ms": 1000 * float(np.median(np.diff(ends)))}
