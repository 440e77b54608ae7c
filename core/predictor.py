"""A bundle, ready to answer."""

import os
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .bundle import Bundle
from .contract import Limits, Node, check_request
from .cpus import usable_cpus
from .device import choose_device
from .errors import BundleError, InputError, NotFoundError, UnavailableError, brief
from .graph import CachedGraph
from .repository import find_bundle
from .scoring import Scorer, Scores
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
        self.limits = limits or Limits()
        self.stamp: Stamp | None = self.manifest.includes
        """The last live write that the graph includes."""
        self.fault: BundleError | None = None
        """Set if a large file, checked in the background, turns out to be altered."""
        self.graph = CachedGraph(self.bundle)
        student = Student(self.bundle, self.graph, self.device.name, threads or usable_cpus())
        self.updater = Updater(self.manifest, self.graph, student)
        self._score = Scorer(self.bundle, self.graph, student, self.device.name)
        self._classes = self.manifest.classes
        if self.bundle.unverified:
            threading.Thread(target=self._verify, name="onehop-verify", daemon=True).start()

    def predict(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """The body of `POST /predict` in, and its answer out. `features` may also be a NumPy vector."""
        checked = check_request(request, self.limits)
        self._check_addressee(checked)
        scores = self.begin(checked)
        self.run([scores])
        return self.answer(checked, scores)

    def score(self, nodes: Sequence[Node], gamma: float | None = None) -> Scores:
        """Probabilities as an array, for any number of nodes."""
        scores = self.begin(check_request({"nodes": list(nodes), "gamma": gamma}, _NO_LIMITS))
        self.run([scores])
        if scores.error:
            raise scores.error
        return scores

    def begin(self, request: Mapping[str, Any]) -> Scores:
        """First of the three steps of `predict`, which a server splits to `run` many requests at once."""
        gamma, explain = request.get("gamma"), bool(request.get("explain"))
        if gamma is not None and self.manifest.propagation.kind != "blend":
            raise InputError(
                "gamma: this model has a learned head, not a blend; expected a request without it"
            )
        if request.get("coverage") is not None:
            if self.manifest.calibration is None:
                raise InputError(
                    f"coverage: this {self.manifest.method} model is not calibrated; train with --method auto"
                )
            if gamma not in (None, self.manifest.propagation.gamma):
                raise InputError("coverage: found gamma too; sets are calibrated for the model's own gamma")
        nodes = request.get("nodes")
        return Scores([request] if nodes is None else nodes, gamma, explain, nodes is not None)

    def run(self, requests: Sequence[Scores]) -> None:
        if self.fault:
            for request in requests:
                request.error = UnavailableError(str(self.fault))
        else:
            self._score(requests)

    def answer(self, request: Mapping[str, Any], scores: Scores) -> dict[str, Any]:
        if scores.error:
            raise scores.error
        classes, top_k, coverage = self._classes, request.get("top_k"), request.get("coverage")
        predictions = []
        for at, row in enumerate(scores.probabilities.tolist()):
            confidence, used = max(row), scores.neighbors_used[at]
            probabilities = dict(zip(classes, row, strict=False))
            prediction: dict[str, Any] = {
                "id": scores.ids[at],
                "label": classes[row.index(confidence)],
                "confidence": confidence,
                "probabilities": probabilities,
                "neighbors_used": used,
            }
            if at in scores.unknown_neighbors:
                prediction["unknown_neighbors"] = scores.unknown_neighbors[at]
            if top_k or coverage:
                ranked = sorted(probabilities.items(), key=lambda item: -item[1])
                if top_k:
                    prediction["probabilities"] = dict(ranked[:top_k])
                if coverage and (calibration := self.manifest.calibration):
                    least = (calibration.with_neighbors if used else calibration.alone).threshold(coverage)
                    prediction["prediction_set"] = [name for name, value in ranked if value >= least]
            if scores.explain:
                prediction["explanation"] = scores.explanations[at]
            predictions.append(prediction)
        answer: dict[str, Any] = {"predictions": predictions} if scores.batch else predictions[0]
        answer["model"], answer["version"] = self.name, self.version
        return answer

    def _check_addressee(self, request: Mapping[str, Any]) -> None:
        for key, expected in (("model", self.name), ("version", self.version)):
            if request.get(key) not in (None, expected):
                raise NotFoundError(f"{key}: found {brief(request[key])}, expected {expected!r}")
        check_graph_version(request, self.stamp.graph_version if self.stamp else 0)

    def _verify(self) -> None:
        try:
            self.bundle.verify_large()
        except BundleError as error:
            self.fault = error


def check_graph_version(request: Mapping[str, Any], current: int) -> None:
    if (request.get("min_graph_version") or 0) > current:
        raise UnavailableError(
            f"min_graph_version: found {brief(request['min_graph_version'])}, but the graph is at {current}"
        )
