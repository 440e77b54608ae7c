"""An experiment's results as Markdown tables, with their plots."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .graphs.subjects import NAMES
from .plan import Experiment, Panel
from .plots import METRICS, Measured, plot_panel
from .published import FIVE
from .results import Results


def write_summary(experiment: Experiment, results: Results, folder: Path) -> Path:
    known = [name for name in (*FIVE, *NAMES) if name in results.graphs]
    datasets = known + sorted(set(results.graphs) - set(known))
    panels: dict[str, tuple[Panel, Measured]] = {}
    for dataset in datasets:
        for cell in experiment.cells(dataset):
            if found := results.of(dataset, cell):
                measured = panels.setdefault(cell.panel.title, (cell.panel, {}))[1]
                measured.setdefault((cell.row, cell.x), {})[dataset] = [found[seed] for seed in sorted(found)]

    runs = "folds" if experiment.task == "graph-classification" else "seeds"
    lines = [f"# {experiment.summary}", "", f"Each figure is a mean and a standard deviation over {runs}."]
    if any(panel.published for panel, _ in panels.values()):
        lines[-1] += " Published figures are in brackets."
    for panel, measured in panels.values():
        lines += ["", f"## {panel.title}"]
        for metric in panel.metrics:
            lines += ["", *_table(panel, metric, measured)]
        picture = re.sub(r"\W+", "-", panel.title.lower()) + ".png"
        plot_panel(panel, measured, folder / picture)
        lines += ["", f"![{panel.title}]({picture})"]
    path = folder / "README.md"
    path.write_text("\n".join(lines) + "\n", "utf-8")
    return path


def _table(panel: Panel, metric: str, measured: Measured) -> list[str]:
    datasets = list(dict.fromkeys(name for found in measured.values() for name in found))
    seeds = {name: max(len(found.get(name, ())) for found in measured.values()) for name in datasets}
    has_unit = not METRICS[metric].endswith("%")
    digits = 2 if has_unit else 1
    with_mean = len(datasets) > 1 and not has_unit
    header = [METRICS[metric], *(f"{name}, n={seeds[name]}" for name in datasets), *["Mean"] * with_mean]
    lines = [_row(header), "|---|" + "---:|" * (len(header) - 1)]
    order = list(dict.fromkeys(row for row, _ in measured))
    for row, x in sorted(measured, key=lambda key: (order.index(key[0]), key[1] or 0)):
        values = {name: [record[metric] for record in found] for name, found in measured[row, x].items()}
        texts = {name: _spread(found, digits, seeds[name]) for name, found in values.items()}
        published = dict(panel.published.get(row, {}) if metric == panel.metrics[0] else {})
        if len(values) == len(datasets):
            texts["mean"] = f"{np.mean([np.mean(found) for found in values.values()]):.2f}"
        if set(datasets) != set(FIVE):
            published.pop("mean", None)
        cells = [
            texts.get(name, "not run") + (f" ({published[name]:.{digits}f})" if name in published else "")
            for name in datasets + ["mean"] * with_mean
        ]
        lines.append(_row([row if x is None else f"{row}, {x:g}", *cells]))
    return lines


def _spread(values: list[Any], digits: int, seeds: int) -> str:
    deviation = f" ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{digits}f}{deviation}" + (f", n={len(values)}" if len(values) < seeds else "")


def _row(cells: Iterable[str]) -> str:
    """A dataset's name is a user's file name, which must stay text."""
    return (
        "| "
        + " | ".join(re.sub(r"([\\|<>\[\]*`])", r"\\\1", " ".join(cell.split())) for cell in cells)
        + " |"
    )
