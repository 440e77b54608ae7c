"""GLNN (Zhang et al., 2022): L = KL(teacher || student) over all visible nodes."""

from dataclasses import dataclass

from .student import Student


@dataclass(frozen=True, kw_only=True)
class Glnn(Student):
    labels: float = 0.0
    distillation: float = 1.0
    epochs: int = 200
