"""A picture of a trial or a search. Needs the `plot` extra."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from ...core.errors import InputError
from .search import Search
from .trial import Limits, Trial

COLORS = {"max": "silver", "p99": "tab:orange", "p50": "tab:blue"}  # the later is drawn on top


def check_format(path: Path) -> None:
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"the plot's name is {path.name!r}; expected one that ends in .png, .svg or .pdf")


def plot(result: Trial | Search, limits: Limits, path: Path) -> None:
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    if isinstance(result, Search):
        shown = result.best or result.trials[-1]
        _by_rate(left, result)
    else:
        shown = result
        _by_time(left, result)
    _by_percentile(right, shown)

    left.set(yscale="log", ylabel="Latency from the due time (ms)")
    low, high = left.get_ylim()
    left.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
    left.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    left.yaxis.set_minor_formatter(NullFormatter())
    for axes in (left, right):
        if limits.p99_ms is not None:
            axes.axhline(limits.p99_ms, color="tab:red", linestyle="--", linewidth=1, label="p99 limit")
        axes.grid(alpha=0.3)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=5, frameon=False, fontsize="small")
    figure.savefig(path, dpi=130)


def _by_time(axes: Axes, trial: Trial) -> None:
    timed = [moment for moment in trial.timeline if moment.latency_ms]
    for name, color in COLORS.items():
        values = [moment.latency_ms[name] for moment in timed]
        axes.plot([moment.second for moment in timed], values, ".-", color=color, label=name, linewidth=1)
    if failing := [moment.second for moment in trial.timeline if moment.errors]:
        along_the_top = axes.get_xaxis_transform()
        axes.plot(
            failing, [0.98] * len(failing), "x", color="tab:red", label="errors", transform=along_the_top
        )
    axes.set(xlabel="Seconds into the run", title=f"{trial.throughput:,.0f} answers a second")


def _by_rate(axes: Axes, search: Search) -> None:
    trials = sorted((trial for trial in search.trials if trial.latency_ms), key=lambda trial: trial.load.rate)

    def points(chosen: list[Trial], name: str) -> tuple[list[float], list[float]]:
        return [trial.load.rate for trial in chosen], [trial.latency_ms[name] for trial in chosen]

    for name in ("p50", "p99"):
        axes.plot(*points(trials, name), ".-", color=COLORS[name], label=name)
    if missed := [trial for trial in trials if trial.missed]:
        axes.plot(*points(missed, "p99"), "x", color="tab:red", label="missed")
    if doubtful := [trial for trial in trials if trial.generator_bottleneck]:
        axes.plot(*points(doubtful, "p99"), "ko", fillstyle="none", markersize=9, label="generator-bound")
    title = f"Highest rate: {search.best.load.rate:,g} a second" if search.best else "No rate passed"
    axes.set(xlabel="Requests a second", title=title)


def _by_percentile(axes: Axes, trial: Trial) -> None:
    axes.plot(list(trial.latency_ms), list(trial.latency_ms.values()), "o-", label="latency")
    late = trial.generator_late_ms
    floored = [max(value, 0.001) for value in late.values()]  # for the log scale
    axes.plot(list(late), floored, ".:", color="tab:gray", label="the generator's own lateness")
    axes.set(xlabel="Percentile", title=f"At {trial.load.rate:,g} requests a second")
