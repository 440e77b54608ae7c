"""Prometheus metrics, summed over the workers."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from ..core.predictor import Predictor
from ..core.scores import Scores
from .counters import Counters, Key
from .registry import Registry

_SECONDS = (5e-5, 1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)
_NODES = (1, 2, 4, 8, 16, 32, 64, 256, 1024, 4096)
_COUNTERS = {
    "requests": ("Answered requests.", ["route", "status"]),
    "predictions": ("Predictions by predicted class.", ["model", "class"]),
    "unknown_neighbors": ("Listed neighbors that the graph does not know.", ["model"]),
    "unseen_categories": ("Category values that training never saw.", ["model"]),
}
_HISTOGRAMS = {
    "request_seconds": ("From a request's arrival to its answer.", "route", _SECONDS),
    "batch_nodes": ("Nodes, or whole graphs, in one run of a model.", "model", _NODES),
}


class Metrics:
    """Recording methods belong to the event loop."""

    def __init__(self, counters: Counters, registry: Registry) -> None:
        self._counters, self._cells, self._registry = counters, counters.cells, registry
        self._series: dict[tuple[str, str], list[int]] = {}

    def request(self, route: str, status: str, seconds: float) -> None:
        self._cells[self._counters["requests", route, status]] += 1
        self._observe("request_seconds", route, _SECONDS, seconds)

    def batch(self, predictor: Predictor, requests: Sequence[Scores]) -> None:
        cells, counters, model, classes = (
            self._cells,
            self._counters,
            predictor.name,
            predictor.manifest.classes,
        )
        nodes = 0
        for scores in requests:
            if scores.error is None:
                nodes += len(scores.items)
                if classes and not scores.batch:
                    cells[counters["predictions", model, classes[scores.probabilities.argmax()]]] += 1
                elif classes:
                    for winner, count in enumerate(np.bincount(scores.probabilities.argmax(1)).tolist()):
                        if count:
                            cells[counters["predictions", model, classes[winner]]] += count
                if scores.unknown_neighbors:
                    cells[counters["unknown_neighbors", model]] += sum(
                        map(len, scores.unknown_neighbors.values())
                    )
                if scores.unseen_categories:
                    cells[counters["unseen_categories", model]] += scores.unseen_categories
        if nodes:
            self._observe("batch_nodes", model, _NODES, nodes)

    def answered(self, predictor: Predictor, winners: list[int], unseen_categories: int) -> None:
        """A batch of plain requests, by their winning classes."""
        cells, counters, model, classes = (
            self._cells,
            self._counters,
            predictor.name,
            predictor.manifest.classes,
        )
        for winner in winners:
            cells[counters["predictions", model, classes[winner]]] += 1
        if unseen_categories:
            cells[counters["unseen_categories", model]] += unseen_categories
        self._observe("batch_nodes", model, _NODES, len(winners))

    def report_progress(self) -> None:
        for name, slot in self._registry.slots.items():
            if slot.active:
                self._cells[self._counters["applied", name]] = slot.active.graph_version

    def collect(self) -> Iterator[Metric]:
        self.report_progress()
        totals: dict[Key, float] = defaultdict(float)
        slowest: dict[str, float] = {}
        for key, value, alive in self._counters.everyone():
            if key[0] != "applied":
                totals[key] += value
            elif alive:
                slowest[key[1]] = min(value, slowest.get(key[1], value))
        for name in self._registry.slots:
            for counter in ("unknown_neighbors", "unseen_categories"):
                totals[counter, name] += 0

        for name, (text, labels) in _COUNTERS.items():
            counter = CounterMetricFamily(f"onehop_{name}", text, labels=labels)
            for key in sorted(key for key in totals if key[0] == name):
                counter.add_metric(key[1:], totals[key])
            yield counter
        for name, (text, label, bounds) in _HISTOGRAMS.items():
            histogram = HistogramMetricFamily(f"onehop_{name}", text, labels=[label])
            for value in sorted({key[1] for key in totals if key[0] == name}):
                *buckets, total = _parts(bounds)
                counts = accumulate(totals[name, value, bucket] for bucket in buckets)
                histogram.add_metric(
                    [value], list(zip(buckets, counts, strict=True)), totals[name, value, total]
                )
            yield histogram
        yield from self._gauges(slowest)

    def _observe(self, name: str, label: str, bounds: Sequence[float], value: float) -> None:
        series = self._series.get((name, label))
        if series is None:
            series = self._series[name, label] = [
                self._counters[name, label, part] for part in _parts(bounds)
            ]
        self._cells[series[bisect_left(bounds, value)]] += 1
        self._cells[series[-1]] += value

    def _gauges(self, slowest: dict[str, float]) -> Iterator[Metric]:
        gauges: dict[str, GaugeMetricFamily] = {}

        def put(name: str, text: str, value: float, **labels: str) -> None:
            gauge = gauges.setdefault(name, GaugeMetricFamily(f"onehop_{name}", text, labels=list(labels)))
            gauge.add_metric(list(labels.values()), value)

        put("device_info", "The device that runs the models.", 1, device=self._registry.device.name)
        for model, slot in self._registry.slots.items():
            put(
                "versions_held",
                "Versions that were refused or wait to be promoted.",
                len(slot.held),
                model=model,
            )
            if not (slot.active and slot.log):
                continue
            predictor, head = slot.active.predictor, slot.log.head()
            put("model_version", "The serving version.", predictor.version, model=model)
            for name, share in zip(predictor.manifest.classes, predictor.manifest.class_shares, strict=False):
                put(
                    "training_class_share",
                    "A class's share of the training labels.",
                    share,
                    model=model,
                    **{"class": name},
                )
            if predictor.whole_graphs:
                continue
            put("graph_nodes", "Nodes in the live graph.", predictor.graph.num_nodes, model=model)
            put("graph_edges", "Edges in the live graph.", predictor.graph.num_edges, model=model)
            put("graph_version", "The last acknowledged write.", head, model=model)
            put(
                "log_lag",
                "Writes that the slowest worker has yet to apply.",
                head - slowest.get(model, head),
                model=model,
            )
            put("log_bytes", "The update log's size.", slot.log.size(), model=model)
            put(
                "log_up",
                "0 while writes are refused for the log server's sake.",
                not slot.log.trouble(),
                model=model,
            )
            put(
                "unfit_nodes",
                "Nodes whose live writes do not fit this version.",
                len(predictor.updater.unfit),
                model=model,
            )
        yield from gauges.values()


def _parts(bounds: Sequence[float]) -> list[str]:
    return [*(str(float(bound)) for bound in bounds), "+Inf", "sum"]
