"""VIB-GSL (Sun et al. 2022): one learned structure in place of the graph's, and the loss task + beta KL.

Unlike the authors' code, messages carry the learned weights, so that the structure learner gets a gradient.
"""

from dataclasses import dataclass

from torch import Tensor, nn

from ....core.graphs.inputs import Input
from ..layers import mlp
from ..task import GraphTask
from ..views import Dense, View
from .base import EDGES, Output
from .nib_hgsl import Bottleneck, Encoder, sample_codes, sample_edges


@dataclass(frozen=True, kw_only=True)
class VibGsl(Bottleneck):
    name = "vib-gsl"
    backbone: str = "gcn"
    """GIN's sums differ too much between training's sampled edges and prediction's thresholded ones."""

    @property
    def reads(self) -> tuple[Input, ...]:
        return EDGES

    @property
    def quadratic(self) -> bool:
        return True

    def network(self, task: GraphTask) -> nn.Module:
        return _Network(self, task)


class _Network(nn.Module):
    def __init__(self, settings: VibGsl, task: GraphTask) -> None:
        super().__init__()
        self.settings, self.embed = settings, nn.Linear(task.width, settings.width)
        self.project, self.encoder = mlp(*[settings.width] * 3), Encoder(settings)
        self.head = mlp(settings.code, 2 * settings.code, task.outputs, settings.dropout)

    def forward(self, graphs: View) -> Output:
        encoded = graphs.densely(self.embed(graphs["x"]).relu(), self._encode)
        codes, information = sample_codes(encoded[:, None], self.training)
        return Output(self.head(codes[:, 0]), self.settings.beta * information, information=information)

    def _encode(self, graphs: Dense, x: Tensor) -> Tensor:
        z = self.project(x)
        return self.encoder(
            Dense(sample_edges(z @ z.mT, graphs, self.settings, self.training), graphs.mask), x
        )
