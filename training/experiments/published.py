"""The papers' settings and figures for each benchmark. Any other graph gets `onehop train`'s defaults."""

from dataclasses import replace
from typing import Any, TypeVar

from ..datasets import BENCHMARKS
from ..deepwalk import DeepWalk
from ..methods import METHODS, Method
from ..methods.adagmlp import AdaGmlp
from ..methods.dlpmmr import Dlpmmr
from ..methods.glnn import Glnn
from ..methods.graph_mlp import GraphMlp
from ..methods.mlp import PlainMlp
from ..methods.nosmog import Nosmog
from ..teachers import TEACHERS, TeacherSettings
from ..teachers.gat import Gat
from ..teachers.gcn import Gcn
from ..teachers.rrgnn import Rrgnn
from ..teachers.sage import Sage

T = TypeVar("T")
FIVE = ("cora", "citeseer", "pubmed", "amazon-computers", "amazon-photo")
CITATION = FIVE[:3]


def by_dataset(*values: T) -> dict[str, T]:
    return dict(zip(FIVE, values, strict=False))


def _picked(dataset: str, **choices: tuple[Any, ...]) -> dict[str, Any]:
    return {name: values[FIVE.index(dataset)] for name, values in choices.items()}


def teacher(name: str, dataset: str) -> TeacherSettings:
    return {"sage": Sage(), "gcn": Gcn(), "gat": Gat()}[name] if dataset in BENCHMARKS else TEACHERS[name]


def method(name: str, dataset: str, inductive: bool = False) -> Any:
    if dataset not in BENCHMARKS or name.startswith("cpf"):
        return METHODS[name]
    builders = {"mlp": _mlp, "glnn": _glnn, "adagmlp": _adagmlp, "dlpmmr": _dlpmmr, "graph-mlp": _graph_mlp}
    return _nosmog(dataset, inductive) if name == "nosmog" else builders[name](dataset)


def _glnn_student(dataset: str) -> dict[str, Any]:
    return {"prior": 0, "epochs": 500} | _picked(
        dataset,
        learning_rate=(0.01, 0.01, 0.005, 0.001, 0.005),
        weight_decay=(5e-3, 1e-3, 0, 2e-3, 2e-3),
        dropout=(0.6, 0.1, 0.4, 0.3, 0.3),
    )


def _mlp(dataset: str) -> Method:
    return PlainMlp(**_glnn_student(dataset))


def _glnn(dataset: str) -> Method:
    return Glnn(**_glnn_student(dataset))


def _nosmog_student(dataset: str) -> dict[str, Any]:
    """The learning rate and weight decay are those that NOSMOG's code uses, not those its files list."""
    shared = {"learning_rate": 0.01, "weight_decay": 5e-4, "prior": 0, "unit_similarity": False}
    return shared | _picked(
        dataset, dropout=(0.6, 0.1, 0.4, 0.1, 0.1), similarity=(0.1, 0.1, 0.9, 1e-9, 1e-9)
    )


def _nosmog(dataset: str, inductive: bool) -> Method:
    if inductive:
        own = _picked(
            dataset, adversarial=(0.05, 0.05, 0.001, 0.06, 0.1), similarity=(0.1, 0.3, 0.9, 1e-9, 1e-8)
        )
        walk = _picked(
            dataset,
            length=(50, 50, 50, 70, 50),
            walks=(1, 3, 3, 5, 1),
            window=(3, 5, 5, 5, 3),
            epochs=(3, 3, 1, 3, 1),
            size=(64, 64, 16, 64, 32),
        )
    else:
        own = _picked(dataset, adversarial=(0.04, 0.045, 0.005, 0.07, 0.1))
        walk = _picked(
            dataset,
            length=(50, 50, 50, 70, 30),
            walks=(5, 3, 1, 1, 1),
            epochs=(1, 5, 3, 1, 1),
            size=(64, 16, 16, 64, 64),
        )
    return Nosmog(deepwalk=DeepWalk(**walk), **_nosmog_student(dataset) | own)


def _adagmlp(dataset: str) -> Method:
    """None are published for Amazon Computers, which takes Amazon Photo's."""
    own = _picked(
        dataset,
        students=(2, 3, 2, 2, 2),
        boost=(4, 4, 4, 0.5, 0.5),
        labels=(0.5, 0.1, 0.1, 0.2, 0.2),
        temperature=(0.9, 0.3, 0.5, 0.1, 0.1),
        dropout=(0.5, 0.9, 0.7, 0.6, 0.6),
        masking=(0, 0.1, 0.1, 0, 0),
        output_alignment=(0, 0.9, 0.5, 0.5, 0.5),
        layers=(3, 2, 3, 2, 2),
        learning_rate=(0.01, 0.01, 0.01, 0.005, 0.005),
    )
    return AdaGmlp(width=64, weight_decay=5e-4, prior=0, **own)


def _dlpmmr(dataset: str) -> Method:
    """The paper gives no learning rate, weight decay or dropout. These are GLNN's, with Cora's for Citeseer.

    The code that it extends visits each label once a pass. Here labels are in every batch, so their weight
    is one over the batches in a pass.
    """
    own = _picked(
        dataset,
        labels=(0.2, 0.2, 0.03, 0.04, 0.07),
        distillation=(1, 1, 1, 1, 0.9),
        mixup=(0.3, 0.4, 0.3, 0.6, 0.4),
        gamma=(0.3, 0.3, 0.2, 0.1, 0.1),
    )
    return Dlpmmr(
        **_nosmog_student(dataset) | _glnn_student("cora" if dataset == "citeseer" else dataset) | own
    )


def _graph_mlp(dataset: str) -> Method:
    if dataset not in CITATION:
        return METHODS["graph-mlp"]
    own = _picked(
        dataset, learning_rate=(0.001, 0.001, 0.1), contrast=(10, 1, 100), contrast_temperature=(0.5, 2, 1)
    )
    return GraphMlp(weight_decay=5e-3, prior=0, patience=100, contrast_excludes_self=False, **own)


def rrgnn(dataset: str) -> Any:
    if dataset not in CITATION:
        return TEACHERS["rrgnn"]
    own = _picked(
        dataset,
        pair_loss=(0.01, 10, 100),
        node_dropout=(0.2, 0.3, 0.2),
        self_loops=(0.1, 0.1, 0.001),
        branches=(3, 2, 2),
        fusion_bias=(2, 2, 0),
    )
    return replace(Rrgnn(), **own)


# From VQGraph's table (Yang et al., 2024). DLPMMR's mean is implied by the gains that its paper reports.
TRANSDUCTIVE = {
    "MLP": by_dataset(59.18, 58.50, 68.39, 67.62, 77.29) | {"mean": 66.20},
    "SAGE teacher": by_dataset(80.64, 70.49, 75.56, 82.82, 90.85) | {"mean": 80.07},
    "GLNN": by_dataset(80.26, 71.22, 75.59, 82.71, 91.95) | {"mean": 80.35},
    "NOSMOG": by_dataset(83.04, 73.78, 77.34, 84.04, 93.36) | {"mean": 82.31},
    "DLPMMR": {"mean": 83.5},
}
# From GLNN's README.
UNSEEN = {
    "SAGE teacher": by_dataset(81.33, 69.75, 75.26, 82.08, 91.50) | {"mean": 79.98},
    "GLNN": by_dataset(73.82, 69.25, 74.30, 80.92, 91.18) | {"mean": 77.89},
}
# From each method's README.
PUBLIC_SPLIT = {"Graph-MLP": by_dataset(79.5, 73.1, 79.7), "GCN, 2 layers": by_dataset(81.5, 70.3, 79.0)}
