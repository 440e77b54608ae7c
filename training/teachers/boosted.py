"""Boosted trees on a node's own features, as a teacher: they find thresholds that the networks blur."""

import time
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ..loop import Fit
from ..scoring import selection_score
from ..task import Task
from ..trees import Trees
from ..view import View
from .base import Teacher, TeacherSettings, validation_answers


@dataclass(frozen=True, kw_only=True)
class Boosted(TeacherSettings):
    @property
    def name(self) -> str:
        return "trees"

    def fit(self, task: Task, title: str | None = None) -> Teacher:
        started, seed = time.perf_counter(), int(torch.randint(1 << 31, ()))
        trees = Trees(task, task.checking.x, False, seed, self.seconds)
        network = _Network(trees)
        score = selection_score(validation_answers(network, task), task.validation_labels)
        fit = Fit(score, trees.booster.current_iteration(), time.perf_counter() - started)
        return Teacher(self, network, task, fit)


class _Network(nn.Module):
    """Its embedding is its logits."""

    def __init__(self, trees: Trees) -> None:
        super().__init__()
        self.trees = trees

    def forward(self, view: View) -> tuple[Tensor, Tensor]:
        probabilities = self.trees.probabilities(view.x, view.adjacency, np.arange(view.size))
        logits = torch.as_tensor(probabilities, dtype=torch.float32, device=view.device).clamp_min(1e-7).log()
        return logits, logits
