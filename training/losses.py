"""The loss terms that methods combine. Each is a mean over its nodes."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def divergence(target: Tensor, logits: Tensor) -> Tensor:
    """KL(target || softmax(logits)) for each row."""
    return (target * (target.clamp_min(1e-30).log() - logits.log_softmax(1))).sum(1)


def similarity_loss(teacher: Tensor, student: Tensor, unit: bool) -> Tensor:
    """The mean entry of (G G^T - U U^T)^2, without forming those B x B matrices.

    With `unit`, rows are first scaled to length 1, so that the loss ignores the size of activations.
    """
    g, u = (normalize(teacher), normalize(student)) if unit else (teacher, student)
    total = (g.T @ g).square().sum() - 2 * (g.T @ u).square().sum() + (u.T @ u).square().sum()
    return total / len(g) ** 2


def mix(rows: Tensor, partners: list[Tensor], shares: Tensor) -> Tensor:
    """l1 r_i + (1 - l1)(l2 r_j + (1 - l2) r_k), nested once for each of `partners`.

    partners: index vectors [B] that give j, k and so on. shares: [len(partners), B, 1].
    """
    terms = [rows, *(rows.index_select(0, partner) for partner in partners)]
    mixed = terms.pop()
    for term, share in zip(reversed(terms), reversed(shares.unbind()), strict=True):
        mixed = torch.lerp(mixed, term, share)
    return mixed
