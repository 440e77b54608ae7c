"""Kernel ridge regression on smoothed features: a teacher with a closed form, for graphs with few labels.

    z_v       = [sum over k = 0..hops of (Ahat^k Z)_v, own * Z_v], with Z the features' principal components
    k(u, v)   = exp(steepness * (cos(z_u, z_v) - 1)), through a sample of landmarks (Nystrom's method)
    logits    = the ridge regression of one-hot labels, then a few rounds of the same on its own answers

The ridge is the one under which the labels are likeliest, as a Gaussian process. It ranges tenfold among
graphs, and a few hundred labels tell it well, where they can hardly tell two accuracies apart.
"""

import time
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from ..batches import in_chunks
from ..loop import Fit
from ..scoring import selection_score
from ..sparse import take
from ..task import Task
from ..view import View
from .base import Teacher, TeacherSettings
from .components import Components
from .weighing import likeliest_scale

_SAMPLE = 20_000
"""It learns from at most so many labels, and from its own answers on so many nodes."""
_RIDGES = torch.logspace(-2, 1, 31)


@dataclass(frozen=True, kw_only=True)
class Kernel(TeacherSettings):
    width: int = 64
    """How many principal components."""
    whitening: float = 0.4
    hops: int = 6
    own: float = 0.3
    steepness: float = 0.7
    landmarks: int = 384
    rounds: int = 3
    """Of learning from its own answers. Those weigh as much as the labels, less as labels accumulate."""
    sharpening: float = 1.5

    @torch.no_grad()
    def fit(self, task: Task, title: str | None = None) -> Teacher:
        started, network = time.perf_counter(), _Network(self, task)
        view, chosen = task.fitting, torch.randperm(len(task.train))[:_SAMPLE].numpy()
        labels = task.train_labels[chosen]
        truths = torch.as_tensor(task.validation_labels, device=task.device)
        taught = network.lift(network.embed(view, task.train[chosen]))
        checked = network.lift(network.embed(task.checking, task.validation))
        others = network.lift(network.embed(view, torch.randperm(view.size)[:_SAMPLE].numpy()))

        ridge = _likeliest_ridge(torch.cat([taught, checked]), torch.cat([labels, truths]), task.classes)
        known, weighted = one_hot(labels, task.classes).float(), taught.T * task.class_weights[labels]
        gram = weighted @ taught + ridge * torch.eye(taught.shape[1], device=task.device)
        moments = weighted @ (known - 1 / task.classes)

        def solve(gram: Tensor, moments: Tensor) -> Tensor:
            weights = torch.linalg.solve(gram.double(), moments.double()).float()
            return weights * likeliest_scale(checked @ weights, task)

        weights = solve(gram, moments)
        trust = len(labels) / len(others) * max(0, 1 - 5 * len(task.train) / view.size)
        gram += trust * others.T @ others
        for _ in range(self.rounds if trust else 0):
            logits = others @ weights
            # Labels that were drawn class by class hide how common each class is.
            shift = (logits.softmax(1).mean(0) / known.mean(0).clamp_min(1 / len(known))).log() / 2
            guesses = (self.sharpening * (logits + shift)).softmax(1)
            weights = solve(gram, moments + trust * others.T @ (guesses - 1 / task.classes))

        network.weights = network.whiten @ weights
        score = selection_score((checked @ weights).softmax(1).cpu().numpy(), task.validation_labels)
        return Teacher(self, network.eval(), task, Fit(score, 1, time.perf_counter() - started))


@dataclass(frozen=True, kw_only=True)
class Near(Kernel):
    width: int = 48
    hops: int = 2


@dataclass(frozen=True, kw_only=True)
class Far(Kernel):
    width: int = 128
    hops: int = 16


class _Network(nn.Module):
    weights: Tensor
    """[landmarks, classes]"""

    def __init__(self, settings: Kernel, task: Task) -> None:
        super().__init__()
        self.settings, view = settings, task.fitting
        self.components = Components(view, settings.width, True, settings.whitening)
        self.centre = self._own_and_smoothed(view)[1].mean(0)
        self.landmarks = self.embed(view, torch.randperm(view.size)[: settings.landmarks].numpy())
        values, vectors = torch.linalg.eigh(self._similarities(self.landmarks))
        self.whiten = vectors * values.clamp_min(1e-4) ** -0.5

    def embed(self, view: View, rows: np.ndarray) -> Tensor:
        z, smoothed = (take(part, rows) for part in self._own_and_smoothed(view))
        return normalize(torch.cat([normalize(smoothed - self.centre), self.settings.own * normalize(z)], 1))

    def lift(self, z: Tensor) -> Tensor:
        """Vectors whose products are the kernel."""
        return self._similarities(z) @ self.whiten

    def forward(self, view: View) -> tuple[Tensor, Tensor]:
        def answer(rows: np.ndarray) -> tuple[Tensor, Tensor]:
            z = self.embed(view, rows)
            return z, self._similarities(z) @ self.weights

        return in_chunks(answer, view.size)

    def _own_and_smoothed(self, view: View) -> tuple[Tensor, Tensor]:
        def propagated() -> tuple[Tensor, Tensor]:
            step = z = self.components(view)
            total = z.clone()
            for _ in range(self.settings.hops):
                step = view.symmetric @ step
                total += step
            return z, normalize(total, out=total)

        return view.remembered(self, propagated)

    def _similarities(self, z: Tensor) -> Tensor:
        return (z @ self.landmarks.T).sub_(1).mul_(self.settings.steepness).exp_()


def _likeliest_ridge(inputs: Tensor, labels: Tensor, classes: int) -> float:
    """By the marginal likelihood of one-hot labels, with the process's scale at its best for each ridge."""
    inputs, targets = inputs.double(), one_hot(labels, classes).double()
    targets -= targets.mean(0)
    values, vectors = torch.linalg.eigh(inputs.T @ inputs)
    ridges = _RIDGES.to(values)[:, None]
    explained = (vectors.T @ (inputs.T @ targets)).square().sum(1) / (values + ridges)
    unexplained = targets.square().sum() - explained.sum(1)
    return float(ridges[(len(labels) * unexplained.log() + (values / ridges).log1p().sum(1)).argmin()])
