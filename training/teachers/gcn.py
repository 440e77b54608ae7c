"""GCN (Kipf and Welling, 2017): H <- D^-1/2 (A + I) D^-1/2 H W + b."""

from dataclasses import dataclass
from itertools import pairwise

from torch import nn

from ..sparse import Sparse
from ..view import View
from .base import TeacherSettings
from .stack import Convolution, Stack


@dataclass(frozen=True, kw_only=True)
class Gcn(TeacherSettings):
    width: int = 64
    dropout: float = 0.8
    weight_decay: float = 1e-3

    def operator(self, view: View) -> Sparse:
        return view.symmetric

    def network(self, inputs: int, classes: int) -> nn.Module:
        sizes = [inputs, *[self.width] * (self.layers - 1), classes]
        return Stack((Convolution(a, b) for a, b in pairwise(sizes)), self.operator, self)
