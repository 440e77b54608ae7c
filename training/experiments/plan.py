"""An experiment is a list of cells: measurements, each with its place in a table or a plot."""

import json
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal

SMALL = ("cora", "citeseer")


class Measurement:
    """A frozen dataclass that says all there is to say about what is measured."""

    def __call__(self, trial: Any) -> dict[str, Any]:
        """`trial` is a `Trial`, or for whole graphs a `GraphTrial`."""
        raise NotImplementedError

    @property
    def fingerprint(self) -> str:
        """Changes with any setting, so that a result of other settings is never taken for this one's."""
        return f"{zlib.crc32(json.dumps(_described(self), sort_keys=True, default=_described).encode()):08x}"


def _described(value: Any) -> Any:
    """Settings that are switched off are left out, so that adding an option keeps old results valid."""
    if not is_dataclass(value):
        return float(value) if isinstance(value, int) else value
    settings = {item.name: getattr(value, item.name) for item in fields(value)}
    return [type(value).__name__, {name: _described(v) for name, v in settings.items() if v != 0}]


@dataclass(frozen=True, eq=False)
class Panel:
    """A table for each of `metrics`, and a plot of the first."""

    title: str
    metrics: tuple[str, ...] = ("accuracy",)
    axis: str | None = None
    """What the cells' `x` is, if this is a sweep."""
    plot: Literal["dots", "lines", "scatter", "paths"] = "dots"
    published: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """The papers' figures for the first metric, by row and then by dataset or "mean"."""


@dataclass(frozen=True)
class Cell:
    panel: Panel
    row: str
    measurement: Measurement
    x: float | None = None


def sweep(title: str, axis: str) -> Panel:
    return Panel(title, axis=axis, plot="lines")


@dataclass(frozen=True)
class Experiment:
    summary: str
    cells: Callable[[str], Iterable[Cell]]
    """For a dataset's name, which picks the paper's settings for it."""
    datasets: tuple[str, ...] = SMALL
    seeds: int = 3
    """How many by default. Beyond the two small graphs, at most three."""
    task: Literal["node-classification", "graph-classification", "graph-regression"] = "node-classification"
    folds: Mapping[str, int] = field(default_factory=dict)
    """For whole graphs, where a seed is a fold: how many by default on each dataset."""

    def seeds_for(self, dataset: str) -> int:
        if self.task != "node-classification":
            return self.folds.get(dataset, self.seeds)
        return self.seeds if dataset in SMALL else min(self.seeds, 3)
