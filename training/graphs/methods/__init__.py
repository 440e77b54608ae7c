"""A method is one file here, and one entry in `METHODS`."""

from .base import GraphMethod, Model
from .gin import Gin
from .mlp import Mlp
from .nib_hgsl import NibHgsl
from .non_iid import DiffPool, Gcn, NonIidDiffPool, NonIidGcn
from .student import Student
from .vib_gsl import VibGsl

__all__ = ["METHODS", "GraphMethod", "Model"]

METHODS: dict[str, GraphMethod] = {
    method.name: method()
    for method in (Mlp, Gcn, Gin, DiffPool, VibGsl, NibHgsl, NonIidGcn, NonIidDiffPool, Student)
}
