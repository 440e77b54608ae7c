"""The experiments of the Graph-MLP paper, on the public split."""

from collections.abc import Iterator
from dataclasses import replace

from ..teachers.gcn import Gcn
from . import published
from .catalog import SUMMARIES
from .costs import Cost
from .distillation import COSTS
from .plan import Cell, Experiment, Panel, sweep
from .published import CITATION
from .quality import Corrupted, Embedding, Score
from .subjects import Setup
from .trial import Model

KIPF_GCN = Gcn(dropout=0.5, input_dropout=0.5, weight_decay=5e-4, epochs=500, patience=100)


def citation_setup(dataset: str) -> Setup:
    """The papers' settings expect rows that sum to 1. They have none for the other graphs."""
    return Setup("public", "unit sum" if dataset in CITATION else "rescaled")


def _model(dataset: str, **changes: object) -> Model:
    return Model(citation_setup(dataset), method=replace(published.method("graph-mlp", dataset), **changes))


def _pair(dataset: str) -> dict[str, Model]:
    return {"GCN, 2 layers": Model(citation_setup(dataset), KIPF_GCN), "Graph-MLP": _model(dataset)}


def public(dataset: str) -> Iterator[Cell]:
    panel = Panel("The public split", ("accuracy", "f1"), published=published.PUBLIC_SPLIT)
    rows = _pair(dataset) | {
        "Graph-MLP, own node excluded": _model(dataset, contrast_excludes_self=True),
        "Without the contrastive loss": _model(dataset, contrast=0),
    }
    yield from (Cell(panel, row, Score(model)) for row, model in rows.items())
    coins = sweep("Entries replaced by coin tosses", "chance of replacing each adjacency entry")
    deletion = sweep("Edges deleted", "share of edges deleted")
    for row, model in _pair(dataset).items():
        yield from (Cell(coins, row, Corrupted(model, coin=x), x) for x in (0, 0.0001, 0.001, 0.01, 0.1))
        yield from (Cell(deletion, row, Corrupted(model, deleted=x), x) for x in (0, 0.25, 0.5, 0.75, 1))


def sweeps(dataset: str) -> Iterator[Cell]:
    for title, setting, values in (
        ("Alpha", "contrast", (0, 1, 10, 100)),
        ("Temperature", "contrast_temperature", (0.5, 1, 2)),
        ("Hops", "contrast_hops", (1, 2, 3)),
        ("Batch", "batch", (500, 1000, 2000)),
        ("Learning rate", "learning_rate", (0.001, 0.01, 0.1)),
    ):
        panel = sweep(title, title.lower())
        yield from (Cell(panel, "Graph-MLP", Score(_model(dataset, **{setting: x})), x) for x in values)


def embeddings(dataset: str) -> Iterator[Cell]:
    panel = Panel("Embeddings of test nodes", plot="scatter")
    yield Cell(panel, "Without the contrastive loss", Embedding(_model(dataset, contrast=0)))
    yield Cell(panel, "Graph-MLP", Embedding(_model(dataset)))


def cost(dataset: str) -> Iterator[Cell]:
    panel = Panel("Cost", COSTS)
    wide = {"GCN, as wide as Graph-MLP": Model(citation_setup(dataset), replace(KIPF_GCN, width=256))}
    yield from (Cell(panel, row, Cost(model)) for row, model in (wide | _pair(dataset)).items())


EXPERIMENTS = {
    "graph-mlp": Experiment(SUMMARIES["graph-mlp"], public, CITATION),
    "graph-mlp-sweeps": Experiment(SUMMARIES["graph-mlp-sweeps"], sweeps),
    "graph-mlp-embeddings": Experiment(SUMMARIES["graph-mlp-embeddings"], embeddings, seeds=1),
    "graph-mlp-cost": Experiment(SUMMARIES["graph-mlp-cost"], cost),
}
