"""Measurements of time and memory, in torch on the CPU. The server's own figures are in benchmarks/."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from torch.profiler import ProfilerActivity, profile

from ...core.propagation import blend
from ..gamma import mean_and_degree
from ..methods import Distilled
from ..sparse import Features, features_of
from ..teachers import Teacher
from .plan import Measurement
from .trial import Model, Trial

_REPEATS = 30


def _shortened(model: Model, epochs: int) -> Model:
    if model.method is not None:
        return replace(model, method=replace(model.method, epochs=epochs))
    assert model.teacher is not None
    return replace(model, teacher=replace(model.teacher, epochs=epochs))


@dataclass(frozen=True)
class EpochTime(Measurement):
    """A step and a validation pass, once everything that is computed only once has been."""

    model: Model

    def __call__(self, trial: Trial) -> dict[str, Any]:
        trial.train(_shortened(self.model, 2))
        fit = trial.train(_shortened(self.model, _REPEATS)).fit
        return {"epoch_ms": 1000 * fit.seconds / fit.epochs}


@dataclass(frozen=True)
class Cost(Measurement):
    """None of these figures depends on how well a model is trained, so it gets only two epochs."""

    model: Model
    neighbors: Literal["unused", "cached", "computed"] = "unused"
    """Where a student's blend gets the neighbors' probabilities from."""

    def __call__(self, trial: Trial) -> dict[str, Any]:
        trial = Trial(trial.subject, trial.seed, "cpu")
        model = _shortened(self.model, 2)
        trained = trial.trained(model)
        everyone, one = (
            self._teacher(trial, trained) if isinstance(trained, Teacher) else self._student(trial, trained)
        )
        network = trained.network if isinstance(trained, Teacher) else trained.student
        test = trial.prepared(model.setup)[0].split.test
        nodes = np.random.default_rng(trial.seed).choice(test, (10 * _REPEATS, 1))
        with torch.no_grad():
            result = {
                "graph_ms": _median_ms([everyone] * _REPEATS),
                "node_ms": _median_ms([lambda node=node: one(node) for node in nodes]),
                "inference_mb": _peak_mb(everyone),
            }
        return result | {
            "training_mb": _peak_mb(lambda: trial.train(model)),
            "size_kb": sum(p.numel() * p.element_size() for p in network.parameters()) / 1000,
        }

    def _teacher(
        self, trial: Trial, teacher: Teacher
    ) -> tuple[Callable[[], Any], Callable[[np.ndarray], Any]]:
        problem, task = trial.prepared(self.model.setup)
        hops = self.model.teacher.layers if self.model.teacher else 0

        def one(nodes: np.ndarray) -> np.ndarray:
            for _ in range(hops):
                nodes = np.union1d(nodes, problem.adjacency[nodes].indices)
            return teacher.probabilities(problem.x[nodes], problem.adjacency[nodes][:, nodes])

        return lambda: teacher.network(task.fitting)[1].softmax(1), one

    def _student(
        self, trial: Trial, distilled: Distilled
    ) -> tuple[Callable[[], Any], Callable[[np.ndarray], Any]]:
        problem, task = trial.prepared(self.model.setup)

        def predict(features: Features) -> np.ndarray:
            return distilled.student(features)[0].numpy()

        cache = distilled.states(problem.x)[1]

        def everyone() -> np.ndarray:
            own = predict(task.fitting.features)
            if self.neighbors == "unused":
                return own
            messages = cache if self.neighbors == "cached" else own
            return blend(own, *mean_and_degree(messages, problem.adjacency), distilled.gamma)

        def one(node: np.ndarray) -> np.ndarray:
            if self.neighbors == "unused":
                return predict(features_of(problem.x[node], task.device))
            edges = problem.adjacency[node]
            rows = np.append(node, edges.indices) if self.neighbors == "computed" else node
            fresh = predict(features_of(problem.x[rows], task.device))
            messages = fresh[1:] if self.neighbors == "computed" else cache[edges.indices]
            mean = edges.data @ messages / (edges.data.sum() or 1)
            return blend(fresh[:1], mean[None], np.array([edges.nnz]), distilled.gamma)

        return everyone, one


def _median_ms(calls: list[Callable[[], Any]]) -> float:
    times = []
    for call in calls:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return 1000 * float(np.median(times))


def _peak_mb(work: Callable[[], Any]) -> float:
    """The most that torch holds at once during `work`, beyond what it held before, such as the graph."""
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or the profiler prints each start and stop
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True, acc_events=True) as recording:
        work()
    results: Any = recording.profiler
    events = sorted(
        (e.start_ns(), e.nbytes()) for e in results.kineto_results.events() if e.name() == "[memory]"
    )
    return float(np.cumsum([0, *(change for _, change in events)]).max()) / 1e6
