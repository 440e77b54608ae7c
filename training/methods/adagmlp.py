"""AdaGMLP (Lu et al., 2024): K students boosted on the nodes where they differ from the teacher.

L = mean over k of  lam CE_k + (1 - lam) KD_k + lam_a Out_k + (1 - lam_a) Hid_k
answer = sum_k a_k p_k / sum_k a_k
"""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from ..layers import Dropout, Mlp
from ..loop import fit
from ..losses import divergence
from ..scoring import selection_score
from ..sparse import Features
from ..task import Task
from ..teachers import Teacher
from .base import Distilled, Method, SoftmaxStudent


@dataclass(frozen=True, kw_only=True)
class AdaGmlp(Method):
    weight_decay: float = 5e-5
    prior: float = 0.1
    students: int = 2
    width: int = 128
    layers: int = 2
    dropout: float = 0.5
    labels: float = 0.2
    """lam: the share of cross-entropy, against distillation."""
    temperature: float = 1.0
    boost: float = 2.0
    """beta: how fast a node's error grows with its divergence from the teacher."""
    masking: float = 0.1
    """rho: the share of features that the alignment terms zero."""
    output_alignment: float = 0.5
    """lam_a: the share of alignment spent on outputs, against hidden layers."""

    def fit(self, task: Task, teacher: Teacher | None, title: str | None = None) -> Distilled:
        assert teacher is not None
        inputs, nodes = task.fitting.width, task.fitting.size
        members = [
            Mlp(inputs, self.width, task.classes, self.dropout, self.layers) for _ in range(self.students)
        ]
        ensemble = _Ensemble(members).to(task.device)
        soft_labels = (teacher.lesson[1] / self.temperature).softmax(1)
        weights = torch.full((nodes,), 1 / nodes, device=task.device)
        checked = task.checking.features[task.validation]

        def losses() -> Iterator[Tensor]:
            nonlocal weights
            groups = torch.randperm(len(task.train)).tensor_split(self.students)
            terms = []
            for k, (member, group) in enumerate(zip(members, groups, strict=True)):
                errors = divergence(soft_labels, member(task.fitting.features) / self.temperature)
                term = (1 - self.labels) * (weights * errors).sum()
                if len(group):
                    x = task.fitting.features[task.train[group.numpy()]]
                    term = term + self.group_loss(member, x, task.train_labels[group], task.class_weights)
                terms.append(term)
                ensemble.say[k], weights = boost(weights, errors.detach(), self.boost)
            yield torch.stack(terms).mean()

        def score() -> float:
            return selection_score(ensemble(checked).exp().cpu().numpy(), task.validation_labels)

        result = fit(ensemble, losses, score, self.given(len(task.train)), title)
        for member in members:
            member.first.absorb(task.gain)
        return Distilled(student=SoftmaxStudent(ensemble).cpu().eval(), fit=result, teacher=teacher)

    def group_loss(self, member: Mlp, x: Features, labels: Tensor, class_weights: Tensor) -> Tensor:
        """One student's cross-entropy and alignment terms, on its group of training nodes."""
        hidden, logits = member.rest(member.first(x))
        loss = self.labels * cross_entropy(logits, labels, class_weights)
        if not self.masking:
            return loss
        masked_hidden, masked_logits = member.rest(member.first(Dropout(self.masking, rescale=False)(x)))
        outputs = mse_loss(masked_logits.log_softmax(1), logits.log_softmax(1))
        return loss + torch.lerp(mse_loss(masked_hidden, hidden), outputs, self.output_alignment)


def boost(weights: Tensor, divergences: Tensor, beta: float) -> tuple[Tensor, Tensor]:
    """(a student's say a, the nodes' new weights): e = 1 - exp(-beta KL), a = ln((1 - E) / E), w exp(a e)."""
    errors = 1 - (-beta * divergences).exp()
    total = (weights * errors).sum().clamp(1e-6, 1 - 1e-6)
    say = ((1 - total) / total).log().clamp_min(1e-16)
    raised = weights * (say * errors).exp()
    return say, raised / raised.sum()


class _Ensemble(nn.Module):
    say: Tensor

    def __init__(self, members: list[Mlp]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.register_buffer("say", torch.ones(len(members)))

    def forward(self, x: Features) -> Tensor:
        """The logarithm of the weighted mean of the members' probabilities."""
        votes = torch.stack([member(x).softmax(1) for member in self.members], dim=2)
        return (votes * (self.say / self.say.sum())).sum(2).clamp_min(1e-30).log()
