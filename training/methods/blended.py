"""A student of class probabilities that is trained through the blend it will be served with.

    L = KL(teacher || blend) + alone * KL(teacher || student) + CE(student) on the training nodes

A student that only copies its teacher is smoothed once more by the blend, and loses nodes at the borders
between classes. This one learns to make up for that.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import diags_array
from torch import Tensor
from torch.nn.functional import cross_entropy

from ..gamma import USUAL_GAMMA, ValidationHop
from ..layers import Dropout, Mlp
from ..loop import fit
from ..sparse import Sparse
from ..task import Task
from ..teachers import Teacher
from ..view import normalize_rows
from .base import Distilled, Method, SoftmaxStudent

_STEPS = 8


@dataclass(frozen=True, kw_only=True)
class Blended(Method):
    learning_rate: float = 0.02
    weight_decay: float = 1e-4
    epochs: int = 25
    keep_last: bool = True
    averaging: float = 0.6
    width: int = 128
    dropout: float = 0.2
    input_dropout: float = 0.2
    sharpening: float = 1.5
    through: float = 1.0
    alone: float = 0.3
    labels: float = 0.1
    gamma: float = USUAL_GAMMA

    def fit(self, task: Task, teacher: Teacher | None, title: str | None = None) -> Distilled:
        assert teacher is not None
        view, hop = task.fitting, ValidationHop(task)
        network = Mlp(view.width, self.width, task.classes, self.dropout).to(task.device)
        thin, checked = Dropout(self.input_dropout), task.checking.features[hop.rows]
        soft_labels = (self.sharpening * teacher.lesson[1]).softmax(1)
        soft_labels = soft_labels * (soft_labels @ task.class_weights)[:, None]
        own_share = np.where(np.diff(view.adjacency.indptr), self.gamma, 1)
        blend = (1 - self.gamma) * normalize_rows(view.adjacency) + diags_array(own_share)
        blend = Sparse(blend, task.device)

        def losses() -> Iterator[Tensor]:
            for _ in range(_STEPS):
                logits = network(thin(view.features))
                own = logits.T.contiguous().log_softmax(0).T
                logs = self.through * (blend @ own.exp() + 1e-6).log() + self.alone * own
                hard = cross_entropy(logits[task.train], task.train_labels, task.class_weights)
                yield self.labels * hard - (soft_labels * logs).sum() / view.size

        def score() -> float:
            return hop.score(network(checked).softmax(1).cpu().numpy(), self.gamma)

        result = fit(network, losses, score, self.given(len(task.train)), title)
        network.first.absorb(task.gain)
        return Distilled(student=SoftmaxStudent(network).cpu(), fit=result, gamma=self.gamma, teacher=teacher)
