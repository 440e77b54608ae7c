"""The experiments of the RRGNN paper."""

from collections.abc import Iterator
from dataclasses import replace

from ..teachers import TeacherSettings
from ..teachers.baselines import Appnp, Arma, Gcn2, JkNet
from ..teachers.gat import Gat
from . import published
from .catalog import SUMMARIES
from .costs import EpochTime
from .graph_mlp import KIPF_GCN, citation_setup
from .plan import Cell, Experiment, Panel, sweep
from .published import CITATION
from .quality import Score
from .subjects import Protocol
from .trial import Model


def _model(dataset: str, **changes: object) -> Model:
    """On a shorter schedule than in the comparison, since these studies train it hundreds of times."""
    return Model(
        citation_setup(dataset), replace(published.rrgnn(dataset), epochs=200, patience=50, **changes)
    )


def _rivals(dataset: str) -> dict[str, TeacherSettings]:
    """The paper puts every network at depth 4, which handicaps GCN and GAT, so they also get their best."""
    gat = Gat(input_dropout=0.6, attention_dropout=0.6, weight_decay=5e-4, epochs=500, patience=100)
    rrgnn = published.rrgnn(dataset)
    return {
        "GCN, 2 layers": KIPF_GCN,
        "GCN": replace(KIPF_GCN, layers=4),
        "GAT, 2 layers": gat,
        "GAT": replace(gat, layers=4),
        "APPNP": Appnp(),
        "GCNII": Gcn2(),
        "JKNet": JkNet(),
        "ARMA": Arma(),
        "SimP-GCN": replace(rrgnn, node_dropout=0, amplify=False, branches=0),
        "RRGNN": rrgnn,
    }


def comparison(dataset: str) -> Iterator[Cell]:
    panels: dict[Protocol, Panel] = {
        "public": Panel("Semi-supervised, the public split", published=published.PUBLIC_SPLIT),
        "supervised": Panel("Fully supervised, 60/20/20"),
    }
    for protocol, panel in panels.items():
        setup = replace(citation_setup(dataset), protocol=protocol)
        yield from (Cell(panel, row, Score(Model(setup, rival))) for row, rival in _rivals(dataset).items())


def ablation(dataset: str) -> Iterator[Cell]:
    panel = Panel("Parts added one at a time")
    off = {"nearest": 0, "node_dropout": 0, "amplify": False, "adaptive": False, "self_loops": 0}
    off |= {"branches": 0, "pair_loss": 0}
    both = ("nearest", "node_dropout", "amplify")
    ladder = {
        "Base": (),
        "+ kNN graph": ("nearest",),
        "+ kNN, dropping only": ("nearest", "node_dropout"),
        "+ kNN, amplifying only": ("nearest", "amplify"),
        "+ kNN, both": both,
        "+ adaptive fusion and self-loops": (*both, "adaptive", "self_loops"),
        "+ branches": (*both, "adaptive", "self_loops", "branches"),
        "+ pair loss (RRGNN)": tuple(off),
    }
    for row, on in ladder.items():
        yield Cell(panel, row, Score(_model(dataset, **{key: off[key] for key in off if key not in on})))


def sweeps(dataset: str) -> Iterator[Cell]:
    for title, setting, values in (
        ("Lambda", "pair_loss", (0.01, 10, 100)),
        ("Rho", "node_dropout", (0.2, 0.3, 0.8)),
        ("Mu", "self_loops", (0.0001, 0.01, 0.1)),
        ("Alpha", "branches", (2, 3, 5)),
    ):
        panel = sweep(title, f"{title.lower()} ({setting})")
        yield from (Cell(panel, "RRGNN", Score(_model(dataset, **{setting: x})), x) for x in values)


def depth(dataset: str) -> Iterator[Cell]:
    panel = sweep("Depth", "layers")
    for layers in (2, 4, 8, 16, 32, 64, 128):
        narrow = {"layers": layers, "width": 32, "dropout": 0.5, "input_dropout": 0.5}
        yield Cell(panel, "With branches", Score(_model(dataset, **narrow)), layers)
        yield Cell(panel, "Without branches", Score(_model(dataset, branches=0, **narrow)), layers)


def epoch_time(dataset: str) -> Iterator[Cell]:
    panel, rivals = Panel("Epoch time", ("epoch_ms",)), _rivals(dataset)
    rivals["GCN, as wide as RRGNN"] = replace(rivals["GCN"], width=rivals["RRGNN"].width)
    for row in ("GCN, 2 layers", "GCN, as wide as RRGNN", "SimP-GCN", "RRGNN"):
        yield Cell(panel, row, EpochTime(Model(citation_setup(dataset), rivals[row])))


EXPERIMENTS = {
    "rrgnn": Experiment(SUMMARIES["rrgnn"], comparison, CITATION),
    "rrgnn-ablation": Experiment(SUMMARIES["rrgnn-ablation"], ablation),
    "rrgnn-sweeps": Experiment(SUMMARIES["rrgnn-sweeps"], sweeps),
    "rrgnn-depth": Experiment(SUMMARIES["rrgnn-depth"], depth),
    "rrgnn-time": Experiment(SUMMARIES["rrgnn-time"], epoch_time),
}
