"""The comparisons of all methods, and each paper's own studies."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from ...graphs.methods import METHODS, GraphMethod
from ...graphs.methods.auto import Auto
from ...graphs.methods.nib_hgsl import NibHgsl, backbone_of
from ...graphs.methods.non_iid import Gcn
from ..catalog import SUMMARIES
from ..plan import Cell, Experiment, Panel, sweep
from .measurements import Attacked, BySize, EpochTime, InformationPlane, Quality
from .subjects import LARGE, MOLECULES, SMALL, Condition, Recipe

M = TypeVar("M", bound=GraphMethod)

_ERRICA_SETS: tuple[str, ...] = ("dd", "proteins", "imdb-binary", "imdb-multi", "reddit-binary")
_ERRICA = {
    "mlp": (78.4, 75.8, 70.8, 49.1, 82.2),
    "gin": (75.3, 73.3, 71.2, 48.5, 89.9),
    "diffpool": (75.0, 73.7, 68.4, 45.6, 89.1),
}
_OGB = {"gcn": {"esol": 1.114, "freesolv": 2.64}, "gin": {"esol": 1.173, "freesolv": 2.76}}
_BACKBONE = "nib-hgsl's backbone"


def short(method: M, dataset: str) -> M:
    """The schedule of every row but `auto`, which runs as `onehop train` does."""
    epochs, patience = (25, 8) if dataset in LARGE else (100, 20)
    return replace(method, epochs=epochs, patience=patience)


def _every_method(panel: Panel, dataset: str) -> Iterator[Cell]:
    methods = {**METHODS, _BACKBONE: backbone_of(NibHgsl.backbone)}
    rows: dict[str, Recipe] = {"auto": Auto()} | {row: short(m, dataset) for row, m in methods.items()}
    if dataset in LARGE:
        del rows["vib-gsl"]  # An epoch weighs 150 to 800 million pairs of nodes.
    return (Cell(panel, row, Quality(recipe)) for row, recipe in rows.items())


def classification(dataset: str) -> Iterator[Cell]:
    published = {row: dict(zip(_ERRICA_SETS, figures, strict=True)) for row, figures in _ERRICA.items()}
    return _every_method(Panel("Graph classification", published=published), dataset)


def regression(dataset: str) -> Iterator[Cell]:
    return _every_method(Panel("Graph regression", ("rmse", "mae"), published=_OGB), dataset)


def nib_parts(dataset: str) -> Iterator[Cell]:
    nib, ablations, backbones = short(NibHgsl(), dataset), Panel("Ablations"), Panel("Backbones")
    yield Cell(ablations, "NIB-HGSL", Quality(nib))
    yield Cell(ablations, "No bottleneck (beta 0)", Quality(replace(nib, beta=0)))
    yield Cell(ablations, "No pooling, one global structure", Quality(replace(nib, pooled=0)))
    for name in ("gcn", "gat", "gin", "egc"):
        yield Cell(backbones, name.upper(), Quality(short(backbone_of(name), dataset)))
        yield Cell(backbones, f"NIB-HGSL on {name.upper()}", Quality(replace(nib, backbone=name)))


def _rivals(dataset: str) -> dict[str, GraphMethod]:
    rows = {"Backbone": backbone_of(NibHgsl.backbone), "VIB-GSL": METHODS["vib-gsl"], "NIB-HGSL": NibHgsl()}
    return {row: short(method, dataset) for row, method in rows.items()}


def nib_robustness(dataset: str) -> Iterator[Cell]:
    flipped, attacked = sweep("Flipped edges", "% of edges"), sweep("PRBCD attack", "Budget, % of edges")
    for row, method in _rivals(dataset).items():
        for percent in (0, 25, 50, 75):
            yield Cell(flipped, row, Quality(method, Condition(flipped=percent / 100)), percent)
        if row != "VIB-GSL":  # It never reads the edges, so an attack has no gradient to follow.
            for percent in (0, 2.5, 5, 7.5):
                yield Cell(attacked, row, Attacked(method, percent / 100), percent)


def nib_beta(dataset: str) -> Iterator[Cell]:
    nib, betas = short(NibHgsl(), dataset), sweep("Beta", "beta")
    plane = Panel("Information plane", ("kl", "label_information"), plot="paths")
    for beta in (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1):
        yield Cell(betas, "NIB-HGSL", Quality(replace(nib, beta=beta)), beta)
    for beta in (1e-5, 1e-3):
        yield Cell(plane, f"beta {beta:g}", InformationPlane(replace(nib, beta=beta, epochs=30, patience=30)))


def nib_time(dataset: str) -> Iterator[Cell]:
    panel = Panel("Epoch time", ("epoch_ms",))
    rows = _rivals(dataset) | {"NIB-HGSL without pooling": NibHgsl(pooled=0)}
    return (Cell(panel, row, EpochTime(method)) for row, method in rows.items())


def non_iid(dataset: str) -> Iterator[Cell]:
    panel, gcn = Panel("Small against large graphs", ("accuracy", "small", "large")), short(Gcn(), dataset)
    rows = {
        "GCN": gcn,
        "GCN + statistics in the readout": replace(gcn, concatenate=True),
        "Non-IID GCN": short(METHODS["non-iid-gcn"], dataset),
    }
    for row, method in rows.items():
        for half, words in ((-1, "small"), (1, "large"), (0, "both")):
            yield Cell(panel, f"{row}, trained on {words}", Quality(method, Condition(half=half)))
    yield Cell(panel, "One GCN for each half", BySize(gcn))
    yield Cell(panel, "Gamma alone, trained on both", Quality(replace(gcn, gamma=True)))
    yield Cell(panel, "Beta alone, trained on both", Quality(replace(gcn, beta=True)))


def _classifying(summary: str, cells: Callable[[str], Iterable[Cell]], folds: dict[str, int]) -> Experiment:
    return Experiment(summary, cells, tuple(folds), 10, "graph-classification", folds)


EXPERIMENTS = {
    "graph-classification": _classifying(
        SUMMARIES["graph-classification"],
        classification,
        dict.fromkeys(SMALL, 10) | dict.fromkeys(LARGE, 3),
    ),
    "graph-regression": Experiment(
        SUMMARIES["graph-regression"],
        regression,
        tuple(MOLECULES),
        3,
        "graph-regression",
    ),
    "nib-hgsl": _classifying(
        SUMMARIES["nib-hgsl"], nib_parts, {"mutag": 10, "proteins": 3, "imdb-binary": 3}
    ),
    "nib-hgsl-robustness": _classifying(
        SUMMARIES["nib-hgsl-robustness"], nib_robustness, {"mutag": 5, "imdb-binary": 3}
    ),
    "nib-hgsl-beta": _classifying(SUMMARIES["nib-hgsl-beta"], nib_beta, {"mutag": 10, "imdb-binary": 3}),
    "nib-hgsl-time": _classifying(SUMMARIES["nib-hgsl-time"], nib_time, dict.fromkeys(SMALL, 3)),
    "non-iid": _classifying(SUMMARIES["non-iid"], non_iid, {"dd": 3}),
}
