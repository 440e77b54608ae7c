"""The default recipe, with each of its parts taken away or changed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.metrics import roc_auc_score

from ..methods import METHODS, Method
from ..methods.auto import GAMMA, Auto, Pupil
from ..methods.hop import Hop
from ..teachers import TEACHERS, TeacherSettings
from ..teachers.apart import Apart
from ..teachers.committee import Committee
from ..teachers.grand import Grand
from ..teachers.kernel import Far, Near
from ..teachers.sign import Sign
from .plan import Cell, Experiment, Panel
from .quality import Score
from .subjects import Setup
from .trial import Model, Trial


@dataclass(frozen=True)
class Answering(Score):
    """Also the test nodes with no edges (the hidden ones, if any are), and ROC-AUC for two classes."""

    def __call__(self, trial: Trial) -> dict[str, Any]:
        problem, trained = trial.prepared(self.model.setup)[0], trial.trained(self.model)
        split, labels, result = problem.split, problem.labels, super().__call__(trial)
        nodes = np.flatnonzero(split.hidden) if split.hidden.any() else split.test
        alone = trained.probabilities(problem.x, csr_array(problem.adjacency.shape, dtype=np.float32))
        result["no_edges"] = 100 * float(np.mean(alone[nodes].argmax(1) == labels[nodes]))
        result["quality"] = result["accuracy"]
        if problem.classes == 2:
            answers = trained.probabilities(problem.x, problem.adjacency)[split.test, 1]
            result["quality"] = 100 * float(roc_auc_score(labels[split.test], answers))
        return result


def _cells(
    panel: Panel, setup: Setup, rows: dict[str, tuple[TeacherSettings | None, Method | None]]
) -> Iterator[Cell]:
    return (Cell(panel, row, Answering(Model(setup, *parts))) for row, parts in rows.items())


def few_labels(_: str) -> Iterator[Cell]:
    def kernels(**changes: Any) -> Committee:
        return Committee(members=(Near(**changes), Far(**changes)), shares=(0.5, 0.5))

    pupil = Pupil(gamma=GAMMA)
    return _cells(
        Panel("20 labels a class, a fifth of the test nodes hidden", ("accuracy", "unseen", "no_edges")),
        Setup("inductive", "rescaled"),
        {
            "auto": (None, Auto()),
            "Teacher grand": (Grand(), None),
            "Teacher sign": (Sign(), None),
            "Teacher near": (Near(), None),
            "Teacher far": (Far(), None),
            "Both kernels": (kernels(), None),
            "Both, not learning from their own answers": (kernels(rounds=0), None),
            "Their blend": (kernels(), pupil),
            "Gamma 0.4": (kernels(), replace(pupil, gamma=0.4)),
            "No input dropout or mixup": (kernels(), replace(pupil, input_dropout=0, mixup=0)),
        },
    )


def many_labels(_: str) -> Iterator[Cell]:
    apart, hop = TEACHERS["apart"], Hop()
    treeless = Committee(members=(Near(), Far(), Grand(), Sign(), Apart()), shares=(0.2,) * 5)
    return _cells(
        Panel("60% of the labels", ("quality", "no_edges")),
        Setup("supervised", "rescaled"),
        {
            "auto": (None, Auto()),
            "auto without trees": (None, Auto(teacher=treeless)),
            "auto with DLPMMR's student": (None, Auto(pupil=METHODS["dlpmmr"])),
            "auto in mini-batches": (None, Auto(batches=True)),
            "Teacher grand": (Grand(), None),
            "Teacher apart": (apart, None),
            "Its learned head": (apart, hop),
            "No labels in messages": (apart, replace(hop, labels_as_messages=False)),
            "No thinning of edges": (apart, replace(hop, thinning=0)),
            "No teacher": (None, replace(hop, distillation=0)),
            "A blend instead": (apart, METHODS["dlpmmr"]),
        },
    )


EXPERIMENTS = {
    "auto-few-labels": Experiment("The default recipe's parts, with 20 labels a class", few_labels),
    "auto-many-labels": Experiment("The default recipe's parts, with 60% of the labels", many_labels),
}
