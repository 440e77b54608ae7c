"""The graphs that experiments run on, prepared as each protocol asks."""

import os
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize
from torch_geometric.datasets import Planetoid
from torch_geometric.io import read_planetoid_data

from ...core.errors import OneHopError
from ..datasets import BENCHMARKS, from_pyg
from ..graph import Graph, Role
from ..inputs import Inputs, dense
from ..sparse import shape_of
from .protocols import Split, distillation_split, largest_component, planetoid_like_split, supervised_split

Protocol = Literal["transductive", "inductive", "public", "supervised"]
_PLANETOID = {"cora": "Cora", "citeseer": "CiteSeer", "pubmed": "PubMed"}


@dataclass(frozen=True)
class Setup:
    """How a graph is split and its features are prepared."""

    protocol: Protocol = "transductive"
    features: Literal["raw", "unit sum", "rescaled"] = "raw"
    """`rescaled` is what `onehop train` does. A graph that no paper tuned for always gets that."""
    noise: float = 0.0
    """a in x <- (1 - a) x + a n, with n drawn once from Normal(0, I), before training."""


@dataclass(frozen=True)
class Problem:
    x: np.ndarray | csr_array
    adjacency: csr_array
    labels: np.ndarray
    classes: int
    split: Split
    rescale: bool


@dataclass(frozen=True)
class Subject:
    name: str
    """A key of `BENCHMARKS` only if `graph` is that benchmark."""
    graph: Graph

    @cached_property
    def digest(self) -> str:
        """Tells a changed graph from the one that earlier results of this name were measured on."""
        parts = [self.graph.labels]
        for matrix in (self.graph.x, self.graph.adjacency):
            sparse = isinstance(matrix, csr_array)
            parts += (
                [matrix.data, matrix.indices.astype(int), matrix.indptr.astype(int)] if sparse else [matrix]
            )
        checksum = 0
        for part in parts:
            checksum = zlib.crc32(np.ascontiguousarray(part).data, checksum)
        return f"{checksum:08x}"

    def problem(self, setup: Setup, seed: int) -> Problem:
        benchmark = self.name in BENCHMARKS
        distilling = setup.protocol in ("transductive", "inductive")
        graph = self._planetoid if self.name in _PLANETOID and not distilling else self.graph
        x, adjacency, labels = graph.x, graph.adjacency, graph.labels
        if benchmark and distilling:
            kept = largest_component(adjacency)
            x, adjacency, labels = x[kept], adjacency[kept][:, kept], labels[kept]

        if distilling:
            split = distillation_split(labels, seed, 0.2 if setup.protocol == "inductive" else 0)
        elif setup.protocol == "supervised":
            split = supervised_split(labels, seed)
        elif graph.roles is None:
            split = planetoid_like_split(labels, seed)
        else:
            roles = (Role.TRAIN, Role.VALIDATION, Role.TEST)
            train, validation, test = (np.flatnonzero((graph.roles == r) & (labels >= 0)) for r in roles)
            split = Split(train, validation, test, np.zeros(len(labels), bool))

        if not benchmark:
            x = Inputs.of(graph, split.hidden).x
        elif setup.features == "unit sum":
            x = csr_array(normalize(x, "l1")) if isinstance(x, csr_array) else np.asarray(normalize(x, "l1"))
        if setup.noise:
            draws = np.random.default_rng(seed).standard_normal(shape_of(x), np.float32)
            x = (1 - setup.noise) * dense(x) + setup.noise * draws
        rescale = setup.features == "rescaled" or not benchmark
        return Problem(x, adjacency, labels, len(graph.classes), split, rescale)

    @cached_property
    def _planetoid(self) -> Graph:
        """From $ONEHOP_DATA/planetoid, or else downloaded into the cache."""
        name = _PLANETOID[self.name]
        if (data := os.environ.get("ONEHOP_DATA")) and (raw := Path(data, "planetoid", name, "raw")).is_dir():
            return from_pyg(read_planetoid_data(str(raw), name))
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "onehop", "planetoid")
        try:
            return from_pyg(Planetoid(str(cache), name)[0])
        except Exception as error:  # PyG passes on whatever its HTTP client raises
            raise OneHopError(
                f"could not download Planetoid's {name}: {error}. Save its files in {cache / name / 'raw'}"
            ) from None
