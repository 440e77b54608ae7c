"""The ways to train a student, by name, with their default settings."""

from .adagmlp import AdaGmlp
from .base import Distilled, Method
from .cpf import Cpf
from .dlpmmr import Dlpmmr
from .glnn import Glnn
from .graph_mlp import GraphMlp
from .mlp import PlainMlp
from .nosmog import Nosmog

METHODS: dict[str, Method] = {
    "mlp": PlainMlp(),
    "glnn": Glnn(),
    "nosmog": Nosmog(),
    "adagmlp": AdaGmlp(),
    "dlpmmr": Dlpmmr(),
    "graph-mlp": GraphMlp(),
    "cpf": Cpf(),
    "cpf-": Cpf(width=128, mlp_once=True),
}

__all__ = ["METHODS", "Distilled", "Method"]
