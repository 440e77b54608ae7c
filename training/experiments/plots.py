"""One picture for each panel of an experiment, with a chart for each dataset."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .plan import Panel

Measured = dict[tuple[str, float | None], dict[str, list[dict[str, Any]]]]
"""From (row, x), and then a dataset, to each seed's figures."""

METRICS = {
    "accuracy": "Accuracy, %",
    "f1": "Macro-F1, %",
    "unseen": "Accuracy on hidden nodes, %",
    "unseen_f1": "Macro-F1 on hidden nodes, %",
    "production": "Accuracy on 80% seen and 20% hidden nodes, %",
    "no_edges": "Accuracy with no edges, %",
    "quality": "Accuracy, or ROC-AUC for two classes, %",
    "small": "Accuracy on the smaller half, %",
    "large": "Accuracy on the larger half, %",
    "rmse": "RMSE",
    "mae": "MAE",
    "kl": "KL at the last epoch, nats",
    "label_information": "H(Y) - cross-entropy at the last epoch, nats",
    "graph_ms": "Answering for every node, ms",
    "node_ms": "Answering for one node, ms",
    "epoch_ms": "One epoch, ms",
    "size_kb": "Parameters, kB",
    "training_mb": "Peak memory in training, MB",
    "inference_mb": "Peak memory answering for every node, MB",
}
_MARKERS = "osD^vPX"


def plot_panel(panel: Panel, measured: Measured, path: Path) -> None:
    datasets = list(dict.fromkeys(name for found in measured.values() for name in found))
    rows = list(dict.fromkeys(row for row, _ in measured))
    height = {"dots": 1.3 + 0.24 * len(rows), "scatter": 3.0 * len(rows)}.get(panel.plot, 3.1)
    width = {"dots": 2.4 + 2.2 * len(datasets), "lines": 1.8 + 3.4 * len(datasets)}.get(panel.plot)
    figure = Figure(figsize=(width or 3.8 * len(datasets), height), layout="constrained")
    shape = (len(rows) if panel.plot == "scatter" else 1, len(datasets))
    charts = figure.subplots(*shape, sharey=panel.plot == "dots", squeeze=False)
    for column, dataset in enumerate(datasets):
        found = {key: records[dataset] for key, records in measured.items() if dataset in records}
        if panel.plot == "scatter":
            for (row, _), records in found.items():
                _scatter(charts[rows.index(row), column], f"{dataset}: {row}", records[0]["points"])
            continue
        chart = charts[0, column]
        values = {key: [record[panel.metrics[0]] for record in records] for key, records in found.items()}
        if panel.plot == "paths":
            _paths(chart, {row: records[0]["points"] for (row, _), records in found.items()})
        else:
            (_dots if panel.plot == "dots" else _lines)(chart, panel, dataset, rows, values)
        chart.set_title(dataset, fontsize=10, parse_math=False)
        chart.spines[["top", "right"]].set_visible(False)
        chart.grid(alpha=0.25)
    if panel.plot == "dots":
        figure.supxlabel(METRICS[panel.metrics[0]], fontsize=10)
    legend = {
        label: line for c in charts.flat for line, label in zip(*c.get_legend_handles_labels(), strict=True)
    }
    if len(legend) > 1:
        figure.legend(legend.values(), legend, loc="outside right center", frameon=False, fontsize=9)
    figure.suptitle(panel.title)
    figure.savefig(path, dpi=90)


def _dots(chart: Axes, panel: Panel, dataset: str, rows: list[str], values: dict[Any, list[float]]) -> None:
    for (row, _), seeds in values.items():
        place = rows.index(row)
        chart.plot(seeds, [place] * len(seeds), "|", color="0.55", label="one seed")
        chart.plot(np.mean(seeds), place, "o", color="C0", markersize=5, label="mean")
        if (published := panel.published.get(row, {}).get(dataset)) is not None:
            chart.plot(published, place, "x", color="C1", label="published")
    chart.set_yticks(range(len(rows)), rows, fontsize=9)
    chart.set_ylim(len(rows) - 0.5, -0.5)
    if panel.metrics[0].endswith("_ms"):
        chart.set_xlim(0, 1.1 * max(map(max, values.values())))


def _lines(chart: Axes, panel: Panel, dataset: str, rows: list[str], values: dict[Any, list[float]]) -> None:
    """Swept values stand at equal distances, since many sweeps span decades and include 0."""
    xs = sorted({x for _, x in values})
    for number, row in enumerate(rows):
        places = [place for place, x in enumerate(xs) if (row, x) in values]
        mean, low, high = (
            np.array([f(values[row, xs[place]]) for place in places]) for f in (np.mean, min, max)
        )
        chart.plot(places, mean, marker=_MARKERS[number % 7], markersize=4, color=f"C{number}", label=row)
        chart.fill_between(places, low, high, color=f"C{number}", alpha=0.12, linewidth=0)
    chart.set_xticks(range(len(xs)), [f"{x:g}" for x in xs], fontsize=8)
    chart.set_xlabel(panel.axis or "", fontsize=9)
    chart.set_ylabel(f"{METRICS[panel.metrics[0]]} (mean and range)", fontsize=9)


def _paths(chart: Axes, paths: dict[str, list[list[float]]]) -> None:
    """The first seed's epochs in the information plane."""
    for number, (row, points) in enumerate(paths.items()):
        chart.plot(*np.transpose(points), ".-", color=f"C{number}", linewidth=0.7, label=row)
        chart.plot(*points[-1], "s", color=f"C{number}")
    chart.set_xscale("log")
    chart.set_xlabel("KL, nats (a square marks the last epoch)", fontsize=9)
    chart.set_ylabel("H(Y) - cross-entropy, nats", fontsize=9)


def _scatter(chart: Axes, title: str, points: list[list[float]]) -> None:
    x, y, labels = np.transpose(points)
    chart.scatter(x, y, c=[f"C{int(label)}" for label in labels], s=5, linewidths=0)
    chart.set_title(title, fontsize=10, parse_math=False)
    chart.set(xticks=[], yticks=[])
