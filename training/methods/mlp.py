"""The plain MLP: cross-entropy on the training nodes, with no teacher and no graph."""

from dataclasses import dataclass

from .student import Student


@dataclass(frozen=True, kw_only=True)
class PlainMlp(Student):
    epochs: int = 200
