"""A bundle, ready to answer."""

import os
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .bundle import Bundle
from .contract import Limits, Node, check_request
from .cpus import usable_cpus
from .device import Device, choose_device
from .errors import BundleError, InputError, NotFoundError, UnavailableError, brief
from .express import Answered
from .graph import CachedGraph
from .graphs.contract import check_graph_request
from .graphs.scoring import GraphScorer
from .graphs.whole import WholeGraph
from .repository import find_bundle
from .scores import Scores
from .scoring import Scorer
from .stamp import Stamp
from .student import Student
from .updates import Updater

_NO_LIMITS = Limits(sys.maxsize, sys.maxsize)


class Predictor:
    """Answers for one bundle, from any thread.

    `path` is a version's folder, or a model's for its newest version.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | Bundle,
        device: str = "auto",
        *,
        threads: int | None = None,
        limits: Limits | None = None,
    ) -> None:
        self.bundle = path if isinstance(path, Bundle) else Bundle(find_bundle(Path(path)))
        self.manifest, self.name, self.version = self.bundle.manifest, self.bundle.name, self.bundle.version
        self.device = choose_device(device)
        self.whole_graphs = self.manifest.graphs is not None
        if self.whole_graphs and self.device.name == "cuda" and not self.device.always_gpu:
            self.device = Device("cpu", "whole graphs run one at a time; --device cuda puts them on the GPU")
        self.limits = limits or Limits()
        self.stamp: Stamp | None = self.manifest.includes
        """The last live write that the graph includes."""
        self.fault: BundleError | None = None
        """Set if a large file, checked in the background, turns out to be altered."""
        self._live: tuple[CachedGraph, Updater] | None = None
        self.scorer: Scorer | GraphScorer
        if self.whole_graphs:
            self.scorer = GraphScorer(self.bundle, self.device.name)
        else:
            graph = CachedGraph(self.bundle)
            student = Student(self.bundle, graph, self.device, threads or usable_cpus())
            self._live = graph, Updater(self.manifest, graph, student)
            self.scorer = Scorer(self.bundle, graph, student, self.device, self.limits)
        self.gains_from_batching = isinstance(self.scorer, Scorer) and self.scorer.gains_from_batching
        """Whether several requests in one `run` cost less than each in its own."""
        self.express = self.scorer.express if isinstance(self.scorer, Scorer) else None
        if self.bundle.unverified or self.bundle.untouched:
            threading.Thread(target=self._verify, name="onehop-verify", daemon=True).start()

    @property
    def graph(self) -> CachedGraph:
        return self._stored()[0]

    @property
    def updater(self) -> Updater:
        return self._stored()[1]

    def predict(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """The body of `POST /predict`, or of `/predict/graph`, in, and its answer out.

        A node's `features` may also be a NumPy vector.
        """
        checked = (check_graph_request if self.whole_graphs else check_request)(request, self.limits)
        self._check_addressee(checked)
        return self.answer(checked, self._finished(checked))

    def score(self, nodes: Sequence[Node], gamma: float | None = None) -> Scores:
        """Probabilities as an array, for any number of nodes."""
        return self._finished(check_request({"nodes": list(nodes), "gamma": gamma}, _NO_LIMITS))

    def score_graphs(self, graphs: Sequence[WholeGraph]) -> np.ndarray:
        """Probabilities [graphs, classes] or, for a regression, values [graphs, 1]."""
        return self._finished({"graphs": graphs, "batch": True}).probabilities

    def begin(self, request: Mapping[str, Any]) -> Scores:
        """First of the three steps of `predict`, which a server splits to `run` many requests at once."""
        return self.scorer.begin(request)

    def run(self, requests: Sequence[Scores]) -> None:
        if self.fault:
            for request in requests:
                request.error = UnavailableError(str(self.fault))
        else:
            self.scorer(requests)

    def answer_plain(self, bodies: Sequence[bytes], named: bool) -> Answered:
        """`Express.answer`, where it may be used."""
        if self.express and not self.fault and len(bodies) < self.express.crossover:
            return self.express.answer(bodies, named)
        return Answered.none(bodies)

    def answer(self, request: Mapping[str, Any], scores: Scores, as_json: bool = False) -> dict[str, Any]:
        """With `as_json` it may hold parts already written, which only `orjson.dumps` understands."""
        if scores.error:
            raise scores.error
        predictions = self.scorer.predictions(request, scores, as_json)
        answer: dict[str, Any] = {"predictions": predictions} if scores.batch else predictions[0]
        answer["model"], answer["version"] = self.name, self.version
        return answer

    def _finished(self, request: Mapping[str, Any]) -> Scores:
        scores = self.begin(request)
        self.run([scores])
        if scores.error:
            raise scores.error
        return scores

    def _stored(self) -> tuple[CachedGraph, Updater]:
        if self._live is None:
            raise InputError(f"model: {self.name} answers for whole graphs, and stores no nodes or edges")
        return self._live

    def _check_addressee(self, request: Mapping[str, Any]) -> None:
        for key, expected in (("model", self.name), ("version", self.version)):
            if request.get(key) not in (None, expected):
                raise NotFoundError(f"{key}: found {brief(request[key])}, expected {expected!r}")
        check_graph_version(request, self.stamp.graph_version if self.stamp else 0)

    def _verify(self) -> None:
        self.bundle.touch()
        try:
            self.bundle.verify_large()
        except BundleError as error:
            self.fault = error


def check_graph_version(request: Mapping[str, Any], current: int) -> None:
    if (request.get("min_graph_version") or 0) > current:
        raise UnavailableError(
            f"min_graph_version: found {brief(request['min_graph_version'])}, but the graph is at {current}"
        )
