"""Several teachers as one: a weighted sum of their calibrated logits.

Teachers of different kinds err on different nodes, so the sum beats a choice among them, and it moves
smoothly with the validation nodes where a choice would jump.
"""

import time
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from .. import ranks
from ..loop import Fit
from ..scoring import selection_score
from ..task import Task
from ..view import View
from .base import Teacher, TeacherSettings
from .weighing import likeliest_scale, likeliest_shares

_SMALLEST_SHARE = 0.05


@dataclass(frozen=True, kw_only=True)
class Committee(TeacherSettings):
    members: tuple[TeacherSettings, ...]
    shares: tuple[float, ...]
    """Before training, those expected. In a trained teacher's settings, those found, largest first."""

    @property
    def name(self) -> str:
        return " + ".join(member.name for member in self.members)

    def fit(self, task: Task, title: str | None = None) -> Teacher:
        started, teachers, logits, cut = time.perf_counter(), [], [], False
        for at, member in enumerate(self.members):
            left = max(1e-9, self.seconds - (time.perf_counter() - started)) if self.seconds else 0
            timed = replace(member, seconds=left / (len(self.members) - at))
            teachers.append(timed.fit(task, title and f"Teacher {member.name}"))
            cut |= timed.is_over(teachers[-1].fit.seconds)
            logits.append(teachers[-1].validation_logits())
            if task.checking is not task.fitting:
                task.checking.forget()
        return replace(self._weighed(teachers, torch.stack(logits), time.perf_counter() - started), cut=cut)

    def _weighed(self, teachers: list[Teacher], logits: Tensor, seconds: float) -> Teacher:
        """The committee of its members, once they are trained. Those with next to no share are left out."""
        task = teachers[0].task
        scales = logits.new_tensor([likeliest_scale(each, task) for each in logits])
        shares = likeliest_shares(logits * scales[:, None, None], np.array(self.shares), task) + 1e-9
        shares = ranks.firsts(torch.tensor(shares)).numpy()
        kept = [at for at in np.argsort(-shares) if shares[at] >= _SMALLEST_SHARE * shares.sum()]
        weights = (scales * logits.new_tensor(shares))[kept]
        answers = torch.einsum("t,tnc->nc", weights, logits[kept]).softmax(1).cpu().numpy()
        settings = replace(
            self,
            members=tuple(replace(teachers[at].settings, seconds=0) for at in kept),
            shares=tuple(round(float(shares[at] / shares[kept].sum()), 2) for at in kept),
            seconds=0,
        )
        epochs = max(teacher.fit.epochs for teacher in teachers)
        fit = Fit(selection_score(answers, task.validation_labels), epochs, seconds)
        return Teacher(settings, _Network([teachers[at].network for at in kept], weights), task, fit)


class _Network(nn.Module):
    """Its embedding is its first member's."""

    def __init__(self, members: list[nn.Module], weights: Tensor) -> None:
        super().__init__()
        self.members, self.weights = nn.ModuleList(members), weights

    def forward(self, view: View) -> tuple[Tensor, Tensor]:
        embedding, logits = self.members[0](view)
        logits = self.weights[0] * logits
        for member, weight in zip(self.members[1:], self.weights[1:], strict=True):
            logits += weight * member(view)[1]
        return embedding, logits
