"""A trained student to ONNX files, checked against torch on real nodes."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..core.bundle import HEAD, STUDENT
from ..core.errors import BundleError
from ..core.runtime import Network
from .graph import Graph
from .inputs import Inputs, dense, side_by_side
from .methods import Distilled
from .scaling import Scaler, Scaling

TOLERANCE = 1e-5
_CHECKED_NODES = 256


def export_student(folder: Path, distilled: Distilled, graph: Graph, inputs: Inputs) -> None:
    """Write student.onnx, which takes raw features, and combine.onnx if the method has a head."""
    rows = np.linspace(0, len(graph.labels) - 1, _CHECKED_NODES).astype(np.int64)
    structure, frozen = (
        None if part is None else part[rows] for part in (inputs.structure, distilled.frozen)
    )
    raw = side_by_side(dense(graph.x[rows]), structure, frozen)
    assert raw is not None
    with torch.no_grad():
        own, message = distilled.student(torch.tensor(side_by_side(dense(inputs.x[rows]), frozen)))
    student = (
        _OnRawFeatures(distilled.student, inputs.scaling)
        if len(inputs.scaling.changed)
        else distilled.student
    )
    export(student, {"features": raw}, {"own": own.numpy(), "message": message.numpy()}, folder / STUDENT)
    if distilled.head is not None:
        degree = np.diff(graph.adjacency.indptr)[rows, None].astype(np.float32)
        degree[::8] = 0
        cached = distilled.with_labels(message.numpy(), rows)
        mean = (np.roll(cached, 1, 0) + np.roll(cached, 2, 0)) / 2 * (degree > 0)
        given = {"own": own.numpy(), "mean": mean, "degree": degree}
        with torch.no_grad():
            probabilities = distilled.head(*map(torch.tensor, given.values()))
        export(distilled.head, given, {"probabilities": probabilities.numpy()}, folder / HEAD)


def export(
    module: nn.Module, inputs: dict[str, np.ndarray], expected: dict[str, np.ndarray], path: Path
) -> None:
    """One self-contained file, for any batch size, that must turn `inputs` into `expected`."""
    examples, batch = tuple(torch.tensor(values[:3]) for values in inputs.values()), torch.export.Dim("batch")
    path.write_bytes(convert(module, examples, list(inputs), list(expected), [{0: batch} for _ in inputs]))
    network = Network(path)
    for rows in (slice(None), slice(1)):
        found = network(**{name: np.ascontiguousarray(inputs[name][rows]) for name in network.inputs})
        for name, values in expected.items():
            if not np.allclose(found[name], values[rows], rtol=TOLERANCE, atol=TOLERANCE):
                gap = np.abs(found[name] - values[rows]).max()
                raise BundleError(
                    f"the exported {path.name} differs from torch by {gap:.2g} "
                    f"in {name}, expected at most {TOLERANCE:g}. Nothing was published."
                )


def convert(
    module: nn.Module, examples: tuple[Any, ...], inputs: list[str], outputs: list[str], shapes: list[Any]
) -> bytes:
    with _quiet_exporter():
        program = torch.onnx.export(
            module.eval(),
            examples,
            input_names=inputs,
            output_names=outputs,
            dynamic_shapes=shapes,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter notes the source file and line of each operation, paths included.
    for part in (
        model,
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.initializer,
        *graph.value_info,
    ):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    return model.SerializeToString()


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """It warns of its own deprecations, and logs each optional library that it didn't find."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


class _OnRawFeatures(nn.Module):
    def __init__(self, student: nn.Module, scaling: Scaling) -> None:
        super().__init__()
        self.student, self.scaler, self.width = student, Scaler(scaling), len(scaling.scale)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        if features.shape[1] == self.width:
            return self.student(self.scaler(features))
        raw, frozen = features[:, : self.width], features[:, self.width :]
        return self.student(torch.cat([self.scaler(raw), frozen], dim=1))
