"""The ways to train a student, by name, with their default settings."""

from .base import Distilled, Method
from .dlpmmr import Dlpmmr
from .glnn import Glnn
from .mlp import PlainMlp

METHODS: dict[str, Method] = {"mlp": PlainMlp(), "glnn": Glnn(), "dlpmmr": Dlpmmr()}

__all__ = ["METHODS", "Distilled", "Method"]
