"""DLPMMR (He, Liu and Mao): decoupled label propagation and multi-node mixup.

L = CE + alpha L_distillation + mu L_similarity + beta L_mixup
answer_v = gamma p_v + (1 - gamma) mean of p_u over v's neighbors
"""

from dataclasses import dataclass

from .student import Student


@dataclass(frozen=True, kw_only=True)
class Dlpmmr(Student):
    distillation: float = 1.0
    similarity: float = 0.1
    mixup: float = 0.3
    gamma: float | None = None
