"""An MLP trained in batches on a weighted sum of losses. Most methods are one choice of those weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, repeat

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ..adversarial import ADVERSARIAL_WEIGHT, adversarial_shift
from ..batches import shuffled_batches, steps_for
from ..contrast import Neighborhoods, contrast_loss
from ..gamma import ValidationHop
from ..layers import Dense, Dropout, Mlp, Network
from ..loop import Fit, fit
from ..losses import divergence, mix, similarity_loss
from ..sparse import Features, take
from ..task import Task
from ..teachers import Teacher
from .base import Distilled, Method, SoftmaxStudent


@dataclass(frozen=True, kw_only=True)
class Student(Method):
    learning_rate: float = 0.005
    weight_decay: float = 5e-5
    prior: float = 0.3
    width: int = 128
    layers: int = 2
    dropout: float = 0.5
    input_dropout: float = 0.0
    batch: int = 512
    labels: float = 1.0
    """The weight of the cross-entropy on training nodes."""
    distillation: float = 0.0
    """The weight of KL(teacher || student) on all visible nodes."""
    temperature: float = 1.0
    similarity: float = 0.0
    """The weight of the similarity loss between the teacher's embeddings and the student's."""
    unit_similarity: bool = True
    mixup: float = 0.0
    """The weight of KL(a mix of predictions || the prediction for the same mix of features)."""
    mixed_nodes: int = 3
    mixup_shape: float = 1.0
    """The shares come from Beta(shape, shape)."""
    detach_mixup: bool = True
    adversarial: float = 0.0
    """epsilon: how far adversarial augmentation may move each feature. 0 switches it off."""
    contrast: float = 0.0
    """The weight of Graph-MLP's neighbor-contrastive loss on the student's embeddings."""
    contrast_hops: int = 2
    contrast_temperature: float = 0.5
    contrast_excludes_self: bool = True
    gamma: float | None = 1.0
    """None chooses it on validation nodes."""

    @property
    def needs_teacher(self) -> bool:
        return self.distillation > 0 or self.similarity > 0

    def network(self, inputs: int, classes: int) -> Network:
        return Mlp(inputs, self.width, classes, self.dropout, self.layers)

    @property
    def learns_from_all(self) -> bool:
        return self.needs_teacher or self.mixup > 0 or self.contrast > 0

    def steps(self, task: Task) -> int:
        return steps_for(task.fitting.size if self.learns_from_all else len(task.train), self.batch, task)

    def batches(self, task: Task) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Endless pairs: indices of visible nodes, and places in `task.train`."""
        nobody = repeat(np.zeros(0, np.int64))
        nodes = shuffled_batches(task.fitting.size, self.batch) if self.learns_from_all else nobody
        return zip(
            nodes, shuffled_batches(len(task.train), self.batch) if self.labels else nobody, strict=False
        )

    def fit(self, task: Task, teacher: Teacher | None, title: str | None = None) -> Distilled:
        hop = ValidationHop(task, with_neighbors=self.gamma != 1)
        checked = task.checking.features[hop.rows]
        network, result = self.train(task, teacher, task.fitting.features, hop, checked, title)
        gamma = hop.choose_gamma(_predict(network, checked)) if self.gamma is None else self.gamma
        network.first.absorb(task.gain)
        return Distilled(
            student=SoftmaxStudent(network).cpu().eval(), fit=result, gamma=gamma, teacher=teacher
        )

    def train(
        self,
        task: Task,
        teacher: Teacher | None,
        features: Features,
        hop: ValidationHop,
        checked: Features,
        title: str | None,
    ) -> tuple[Network, Fit]:
        """`features` are those of the visible nodes, and `checked` those of `hop.rows`."""
        objective = Objective(self, task, teacher, features).to(task.device)
        network = objective.network

        def score() -> float:
            return hop.score(_predict(network, checked), self.gamma)

        return network, fit(objective, objective.epoch, score, self.given(len(task.train)), title)


class Objective(nn.Module):
    """A student's network, and the loss of a batch."""

    def __init__(self, settings: Student, task: Task, teacher: Teacher | None, features: Features) -> None:
        super().__init__()
        self.settings, self.task, self.features = settings, task, features
        self.network = settings.network(features.shape[1], task.classes)
        self.input_dropout = Dropout(settings.input_dropout)
        if teacher is not None:
            self.embeddings, logits = teacher.lesson
            self.soft_labels = (logits / settings.temperature).softmax(1)
            self.node_weights = self.soft_labels @ task.class_weights
        if settings.similarity:
            width = settings.width
            self.project = nn.Sequential(Dense(width, width), nn.ReLU(), Dropout(settings.dropout))
        if settings.contrast:
            self.neighborhoods = Neighborhoods(task.fitting, settings.contrast_hops)
        self.batches = settings.batches(task)

    def epoch(self) -> Iterator[Tensor]:
        for nodes, labelled in islice(self.batches, self.settings.steps(self.task)):
            if self.settings.contrast:
                nodes = self.neighborhoods.sociable(nodes)
                nodes = nodes[~np.isin(nodes, self.task.train[labelled])]
            yield self.loss(nodes, labelled)

    def loss(self, nodes: np.ndarray, labelled: np.ndarray) -> Tensor:
        """`nodes` index the visible nodes and `labelled` the training nodes. Both share one forward pass."""
        settings, network, count = self.settings, self.network, len(nodes)
        rows = np.concatenate([nodes, self.task.train[labelled]])
        h = network.first(self.input_dropout(take(self.features, rows)))
        embedding, logits = network.rest(h)
        loss = self.supervision(logits, nodes, labelled)
        if settings.adversarial:
            loss = loss + ADVERSARIAL_WEIGHT * self.adversarial_loss(h, nodes, labelled)
        if settings.contrast:
            form = settings.contrast_temperature, settings.contrast_excludes_self
            loss = loss + settings.contrast * contrast_loss(
                embedding, self.neighborhoods.weights(rows), *form
            )
        if settings.similarity and count:
            projected = self.project(embedding[:count])
            unit = settings.unit_similarity
            loss = loss + settings.similarity * similarity_loss(take(self.embeddings, nodes), projected, unit)
        if settings.mixup and count:
            loss = loss + settings.mixup * self.mixup_loss(h[:count], logits[:count])
        return loss

    def supervision(self, logits: Tensor, nodes: np.ndarray, labelled: np.ndarray) -> Tensor:
        settings, task = self.settings, self.task
        soft, hard = logits.split([len(nodes), len(labelled)])
        loss = logits.new_zeros(())
        if settings.labels:
            loss = settings.labels * cross_entropy(hard, task.train_labels[labelled], task.class_weights)
        if settings.distillation and len(nodes):
            errors = divergence(take(self.soft_labels, nodes), soft / settings.temperature)
            loss = loss + settings.distillation * (errors * self.node_weights[nodes]).mean()
        return loss

    def adversarial_loss(self, h: Tensor, nodes: np.ndarray, labelled: np.ndarray) -> Tensor:
        """Attacking a row costs six times as much as learning from it, so every fourth stands for all."""
        h = torch.cat([h[: len(nodes) : 4], h[len(nodes) :: 4]])

        def loss_at(shifted: Tensor) -> Tensor:
            return self.supervision(self.network.rest(shifted)[1], nodes[::4].copy(), labelled[::4].copy())

        return loss_at(
            h + adversarial_shift(h, self.network.first.weight, loss_at, self.settings.adversarial)
        )

    def mixup_loss(self, h: Tensor, logits: Tensor) -> Tensor:
        """The first layer is affine, so mixing its outputs `h` is the same as mixing the features."""
        settings, others = self.settings, self.settings.mixed_nodes - 1
        partners = [torch.randperm(len(h), device=h.device) for _ in range(others)]
        beta = torch.distributions.Beta(settings.mixup_shape, settings.mixup_shape, validate_args=False)
        shares = beta.sample((others, len(h), 1)).to(h.device)
        target = mix((logits.detach() if settings.detach_mixup else logits).softmax(1), partners, shares)
        return divergence(target, self.network.rest(mix(h, partners, shares))[1]).mean()


def _predict(network: Network, features: Features) -> np.ndarray:
    with torch.no_grad():
        return network(features).softmax(1).cpu().numpy()
