"""The comparison of all methods, and the experiments of the DLPMMR paper."""

from collections.abc import Iterator
from dataclasses import replace

from ..methods import METHODS
from ..teachers import TEACHERS
from . import published
from .catalog import SUMMARIES
from .costs import Cost
from .plan import Cell, Experiment, Panel, sweep
from .published import CITATION, FIVE
from .quality import Score
from .subjects import Protocol, Setup
from .trial import Model

_STUDENTS = {"MLP": "mlp", "GLNN": "glnn", "NOSMOG": "nosmog", "AdaGMLP": "adagmlp"}
COSTS = ("graph_ms", "node_ms", "size_kb", "training_mb", "inference_mb")


def _model(
    dataset: str, method: str | None, setup: Setup | None = None, teacher: str = "sage", **changes: object
) -> Model:
    setup = setup or Setup()
    settings = method and replace(published.method(method, dataset, setup.protocol == "inductive"), **changes)
    return Model(setup, published.teacher(teacher, dataset), settings or None)


def main(dataset: str) -> Iterator[Cell]:
    panels: dict[Protocol, Panel] = {
        "transductive": Panel("Transductive", ("accuracy", "f1"), published=published.TRANSDUCTIVE),
        "inductive": Panel(
            "A fifth of the test nodes hidden from training",
            ("unseen", "unseen_f1", "accuracy", "production"),
            published=published.UNSEEN,
        ),
    }
    for protocol, panel in panels.items():
        setup, rescaled = Setup(protocol), Setup(protocol, "rescaled")
        tuned = Setup(protocol, "unit sum") if dataset in CITATION else rescaled
        students = {row: _model(dataset, name, setup) for row, name in _STUDENTS.items()}
        rows = {
            "SAGE teacher": Score(_model(dataset, None, setup)),
            **{row: Score(model) for row, model in students.items()},
            "CPF": Score(_model(dataset, "cpf", rescaled)),
            "CPF-": Score(_model(dataset, "cpf-", rescaled)),
            "DLPMMR": Score(_model(dataset, "dlpmmr", setup)),
            **{f"{row} + hop": Score(model, "chosen") for row, model in students.items()},
            "Default teacher": Score(Model(rescaled, TEACHERS["sage"])),
            "Default DLPMMR": Score(Model(rescaled, TEACHERS["sage"], METHODS["dlpmmr"])),
            "Graph-MLP": Score(Model(tuned, method=published.method("graph-mlp", dataset))),
            "RRGNN teacher": Score(Model(tuned, published.rrgnn(dataset))),
        }
        yield from (Cell(panel, row, score) for row, score in rows.items())


def ablation(dataset: str) -> Iterator[Cell]:
    panels: dict[Protocol, Panel] = {
        "transductive": Panel("Transductive"),
        "inductive": Panel("Nodes hidden from training", ("unseen",)),
    }
    epsilon = published.method("nosmog", dataset).adversarial
    for protocol, panel in panels.items():
        changes = {
            "No propagation": {"gamma": 1.0},
            "No mixup": {"mixup": 0},
            "Two-node mixing": {"mixed_nodes": 2},
            "Four-node mixing": {"mixed_nodes": 4},
        }
        if protocol == "transductive":
            changes |= {
                "Mixup target not detached": {"detach_mixup": False},
                "Mixup shares from Beta(0.2, 0.2)": {"mixup_shape": 0.2},
                "Labels at weight 1 in every batch": {"labels": 1},
                "No similarity loss": {"similarity": 0},
                "Similarity of unit rows, mu 0.1": {"similarity": 0.1, "unit_similarity": True},
                "With adversarial augmentation": {"adversarial": epsilon},
                "With Graph-MLP's loss": {"contrast": 1},
            }
        whole = _model(dataset, "dlpmmr", Setup(protocol))
        yield Cell(panel, "DLPMMR", Score(whole))
        yield Cell(panel, "Equal-weight propagation", Score(whole, "equal"))
        for row, change in changes.items():
            yield Cell(panel, row, Score(_model(dataset, "dlpmmr", Setup(protocol), "sage", **change)))


def teachers(dataset: str) -> Iterator[Cell]:
    panel = Panel("Three teachers")
    for name in ("sage", "gcn", "gat"):
        for row, method in {"teacher": None, "to GLNN": "glnn", "to DLPMMR": "dlpmmr"}.items():
            yield Cell(panel, f"{name.upper()} {row}", Score(_model(dataset, method, teacher=name)))


def noise(dataset: str) -> Iterator[Cell]:
    panel = sweep("Feature noise", "share of noise in the features")
    epsilon = published.method("nosmog", dataset).adversarial
    for level in (0, 0.2, 0.4, 0.6, 0.8, 1):
        setup = Setup(noise=level)
        for row, method in {"SAGE teacher": None, **_STUDENTS, "DLPMMR": "dlpmmr"}.items():
            yield Cell(panel, row, Score(_model(dataset, method, setup)), level)
        hardened = _model(dataset, "dlpmmr", setup, adversarial=epsilon)
        yield Cell(panel, "DLPMMR + adversarial", Score(hardened), level)


def sweeps(dataset: str) -> Iterator[Cell]:
    panel = sweep("Gamma", "gamma, the node's own share")
    for tenths in range(11):
        yield Cell(panel, "DLPMMR", Score(_model(dataset, "dlpmmr"), tenths / 10), tenths / 10)
    for title, setting, values in (
        ("Alpha", "distillation", (0.1, 0.3, 1, 3)),
        ("Mu", "similarity", (0, 0.001, 0.1, 0.9)),
        ("Beta", "mixup", (0, 0.3, 1, 3)),
    ):
        panel = sweep(title, f"{title.lower()}, the weight of {setting}")
        for value in values:
            yield Cell(
                panel, "DLPMMR", Score(_model(dataset, "dlpmmr", None, "sage", **{setting: value})), value
            )


def cost(dataset: str) -> Iterator[Cell]:
    panel, student = Panel("Cost", COSTS), _model(dataset, "dlpmmr")
    yield Cell(panel, "SAGE teacher", Cost(_model(dataset, None)))
    yield Cell(panel, "Student alone", Cost(student))
    yield Cell(panel, "DLPMMR, neighbors computed", Cost(student, "computed"))
    yield Cell(panel, "DLPMMR, neighbors cached", Cost(student, "cached"))


EXPERIMENTS = {
    "main": Experiment(SUMMARIES["main"], main, FIVE, 10),
    "dlpmmr-ablation": Experiment(SUMMARIES["dlpmmr-ablation"], ablation),
    "dlpmmr-teachers": Experiment(SUMMARIES["dlpmmr-teachers"], teachers),
    "dlpmmr-noise": Experiment(SUMMARIES["dlpmmr-noise"], noise),
    "dlpmmr-sweeps": Experiment(SUMMARIES["dlpmmr-sweeps"], sweeps),
    "dlpmmr-cost": Experiment(SUMMARIES["dlpmmr-cost"], cost),
}
