"""The models under test, trained once with the default recipe, and the nodes that they are asked about."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from generated import dense_graph, mixed_tables
from scipy.sparse import csr_array

from onehop import training
from onehop.core.bundle import STUDENT, read_manifest
from onehop.core.repository import find_bundle
from onehop.training.datasets import load_dataset
from onehop.training.graph import Graph

from .environments import PEERS

HUBS, HUB_DEGREE = 8, 10_000
_GENERATED_BUDGET_S = 30

_GRAPHS: dict[str, Callable[[], Graph]] = {
    "cora": lambda: load_dataset("cora"),
    "computers": lambda: load_dataset("amazon-computers"),
    "dense": lambda: dense_graph(20_000, 128, 40, HUBS, HUB_DEGREE),
}
_OPTIONS: dict[str, dict[str, Any]] = {
    "dense": {"settings": {"width": 256}, "time_budget": _GENERATED_BUDGET_S},
    "table": {"label": "label", "time_budget": _GENERATED_BUDGET_S},
}


@dataclass(frozen=True)
class Subject:
    """A model, alone in the repository `<cache>/models/<name>`."""

    name: str
    cache: Path

    @property
    def repository(self) -> Path:
        return self.cache / "models" / self.name

    @property
    def bundle(self) -> Path:
        return find_bundle(self.repository / self.name)

    @property
    def stored(self) -> Path:
        """The graph as plain arrays, for peers that look nodes up."""
        return self.cache / "models" / f"{self.name}.npz"

    @property
    def in_pyg(self) -> Path:
        """The weights of the GNN that PyG serves for this data."""
        return self.cache / "models" / f"{self.name}.pyg.npz"

    @cached_property
    def graph(self) -> Graph:
        return _GRAPHS[self.name]()

    @cached_property
    def x(self) -> np.ndarray:
        return csr_array(self.graph.x).toarray()

    @cached_property
    def tables(self) -> tuple[Any, Any]:
        return mixed_tables(2000)

    def describe(self) -> str:
        manifest = read_manifest(self.bundle)
        if manifest.graphs:
            return "`{served}`, with {settings[layers]} layers of {settings[width]}".format_map(
                manifest.provenance
            )
        shapes = [tensor.dims for tensor in onnx.load(self.bundle / STUDENT).graph.initializer]
        weights = sum(shape[0] * shape[1] for shape in shapes if len(shape) == 2)
        combined = "a learned head" if manifest.propagation.kind == "head" else "a blend"
        sizes = f"{manifest.features.width:,} inputs, {weights:,} weights and {len(manifest.classes)} classes"
        return f"a student with {sizes}, and {combined}"

    def prepare(self) -> None:
        if not any(self.repository.glob("*/[0-9]*")):
            print(f"Training {self.name}", file=sys.stderr)
            self._train()
        if self.name in _GRAPHS and not self.stored.exists():
            graph = self.graph
            edges = {"indptr": graph.adjacency.indptr, "indices": graph.adjacency.indices}
            np.savez(self.stored, ids=list(graph.ids), x=self.x, labels=graph.labels, **edges)
        if self.name == "computers" and not self.in_pyg.exists():
            print("Training GraphSAGE on computers", file=sys.stderr)
            subprocess.run([sys.executable, PEERS / "sage.py", self.stored, self.in_pyg], check=True)

    def _train(self) -> None:
        if self.name == "mutag":
            from .gin import train_gin  # It imports torch, which a run with its models at hand can spare.

            return train_gin(self.name, self.repository, self.in_pyg)
        data = [self.graph] if self.name in _GRAPHS else self.tables
        options = _OPTIONS.get(self.name, {})
        training.train(*data, name=self.name, models=self.repository, baselines=False, **options)
