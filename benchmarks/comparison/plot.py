"""A run as pictures: one workload for the README, and the rates of all of them."""

from math import ceil
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .results import Figures, Results, figures

_COLORS = {"onehop": "#1f6feb", "peer": "#9aa4b2", "floor": "#dde1e6"}
_RATE = "Requests per second (more is better)"


def plot_headline(results: Results, path: Path) -> None:
    """The first workload's rate, median and p99."""
    key, workload = next(iter(results["workloads"].items()))
    shown = [each for each in _shown(results, key) if each.role != "floor"]
    figure = Figure(figsize=(10, 1.3 + 0.3 * len(shown)), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True, width_ratios=[1.5, 1, 1])
    _bars(panels[0], shown, "per_second", _RATE)
    _bars(panels[1], shown, "p50", "Median, µs (less is better)")
    _bars(panels[2], shown, "p99", "p99, µs (less is better)")
    figure.suptitle(f"{workload['title']}: one server core", x=0.01, ha="left", fontweight="bold")
    note = f"Rate at {workload['connections']} connections, latency at one. {results['hardware']}."
    figure.supxlabel(note, x=0.01, ha="left", fontsize=8, color="#57606a")
    figure.savefig(path, dpi=130)


def plot_workloads(results: Results, path: Path) -> None:
    panels = {each["title"]: _shown(results, key) for key, each in results["workloads"].items()}
    panels = {title: shown for title, shown in panels.items() if len(shown) > 1} or panels
    columns = min(3, len(panels))
    rows = ceil(len(panels) / columns)
    figure = Figure(figsize=(4.6 * columns, 0.4 + 2.4 * rows), layout="constrained")
    for at, (title, shown) in enumerate(panels.items(), 1):
        _bars(figure.add_subplot(rows, columns, at), shown, "per_second", title)
    figure.suptitle(f"{_RATE}, one server core", x=0.01, ha="left", fontweight="bold")
    figure.savefig(path, dpi=100)


def _shown(results: Results, workload: str) -> list[Figures]:
    return [each for each in figures(results, workload) if each.role in _COLORS]


def _bars(axes: Axes, shown: list[Figures], measure: str, title: str) -> None:
    values = [getattr(each, measure) for each in shown]
    colors = [_COLORS[each.role] for each in shown]
    bars = axes.barh([each.name for each in shown], values, 0.7, color=colors)
    axes.bar_label(bars, fmt="{:,.0f}", padding=3, fontsize=9)
    axes.set(xlim=(0, 1.22 * max(values)), ylim=(max(len(shown), 4) - 0.5, -0.5), xticks=[])
    axes.set_title(title, loc="left", fontsize=10)
    axes.tick_params(length=0, labelsize=9)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
