"""A trained network to an ONNX file for one graph of any size, checked against torch."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ...core.errors import BundleError
from ...core.graphs.inputs import model_inputs
from ...core.graphs.scoring import ANSWER
from ...core.graphs.whole import WholeGraph
from ...core.runtime import open_session
from ..export import convert
from .methods import Model
from .task import encoded_batch
from .views import Single

TOLERANCE = 1e-4
"""Of a probability, or of the labels' deviation. Sums over thousands of nodes round by their order."""
_CHECKED = 24
_ONE_ROW = ("summary", "statistics")


class _OneGraph(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.reads = model.method.reads
        self.network, self.answer = deepcopy(model.network).cpu(), model.task.answer

    def forward(self, inputs: list[Tensor]) -> dict[str, Tensor]:
        output = self.network(Single(dict(zip(self.reads, inputs, strict=True))))
        return {ANSWER: self.answer(output.scores)} | {
            name: values[0] if values.ndim == 3 else values for name, values in output.explanation.items()
        }


def export_model(model: Model, path: Path) -> None:
    module, width = _OneGraph(model).eval(), model.task.data.width
    line = WholeGraph.of(np.zeros((37, width)), np.arange(37).repeat(2)[1:-1])
    inputs = {name: torch.tensor(values) for name, values in model_inputs(line, model.schema).items()}
    shapes = [None if name in _ONE_ROW else {0: torch.export.Dim.DYNAMIC} for name in inputs]
    with torch.no_grad():
        examples = list(inputs.values())
        path.write_bytes(convert(module, (examples,), list(inputs), list(module(examples)), [shapes]))
    check_export(model, path)


def check_export(model: Model, path: Path) -> None:
    """Against training's layout: on graphs from the smallest to the largest, a lone node, and no edges."""
    task, session = model.task, open_session(path, "cpu", 1)
    by_size = np.argsort(task.sizes, kind="stable")
    graphs = [
        task.data.graphs[row] for row in by_size[np.linspace(0, len(by_size) - 1, _CHECKED).astype(int)]
    ]
    graphs += [WholeGraph.of(x, np.zeros((0, 2))) for x in (graphs[0].x[:1], graphs[_CHECKED // 2].x)]
    faults = []
    for graph in graphs:
        inputs = model_inputs(graph, model.schema)
        (found,) = session.run([ANSWER], {port.name: inputs[port.name] for port in session.get_inputs()})
        with torch.no_grad():
            scores = model.network(encoded_batch(graph, task.schema, task.device)).scores
        expected = task.answer(scores).cpu().numpy()
        if not np.allclose(
            found, expected, rtol=TOLERANCE, atol=TOLERANCE * (1 if task.classes else task.scale)
        ):
            faults.append(f"{np.abs(found - expected).max():.2g} on a graph of {len(graph.x):,} nodes")
    # Rounding can take one learned edge across its threshold. A faulty export spoils more than one graph.
    if len(faults) > model.method.thresholded:
        raise BundleError(
            f"the exported {path.name} differs from torch by {faults[-1]}, expected at most {TOLERANCE:g}. "
            "Nothing was published."
        )
