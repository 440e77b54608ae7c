"""What the servers are asked."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import orjson

from onehop.core.bundle import SAMPLES

from .subjects import HUBS, Subject

Form = Literal["dense", "sparse", "id", "columns", "batch", "binary", "graph"]
Request = dict[str, Any]

BATCH = 256
_NODES = 1024


@dataclass(frozen=True)
class Workload:
    key: str
    title: str
    subject: Subject
    form: Form
    hubs: bool = False

    @property
    def batched(self) -> bool:
        return self.form in ("batch", "binary")

    @property
    def path(self) -> str:
        return "/predict/graph" if self.form == "graph" else "/predict"

    @property
    def connections(self) -> int:
        return 4 if self.batched else 32

    @cached_property
    def requests(self) -> list[Request]:
        """OneHop's bodies, for nodes or graphs drawn at random. Dense features are NumPy vectors."""
        if self.form == "graph":
            graphs = orjson.loads((self.subject.bundle / SAMPLES).read_bytes())
            return [{"id": str(at), **graph} for at, graph in enumerate(graphs)]
        if self.form == "columns":
            rows = self.subject.tables[0].drop("label").head(_NODES).to_dicts()
            return [{"id": row.pop("id"), "features": row} for row in rows]
        count = len(self.subject.x)
        drawn = np.random.default_rng(0).choice(count - HUBS, _NODES, replace=False)
        nodes = [self._node(int(row)) for row in (range(count - HUBS, count) if self.hubs else drawn)]
        if self.batched:
            return [{"nodes": nodes[start : start + BATCH]} for start in range(0, _NODES, BATCH)]
        return nodes

    def _node(self, row: int) -> Request:
        node, features = {"id": self.subject.graph.ids[row]}, self.subject.x[row]
        if self.form == "id":
            return node
        if self.form == "sparse":
            places = np.flatnonzero(features)
            return node | {
                "sparse_features": {"indices": places.tolist(), "values": features[places].tolist()}
            }
        return node | {"features": features}


def nodes_of(request: Request) -> list[Request]:
    return request.get("nodes", [request])


def workloads(cache: Path) -> dict[str, Workload]:
    cora, dense, table, computers = (Subject(name, cache) for name in ("cora", "dense", "table", "computers"))
    listed = [
        Workload("cora-dense", "Cora, 1,433 numbers", cora, "dense"),
        Workload("cora-sparse", "Cora, sparse", cora, "sparse"),
        Workload("cora-id", "Cora, by id", cora, "id"),
        Workload("dense", "Generated, 128 numbers", dense, "dense"),
        Workload("columns", "Generated, 20 raw columns", table, "columns"),
        Workload("batch-json", f"Generated, {BATCH} nodes in JSON", dense, "batch"),
        Workload("batch-binary", f"Generated, {BATCH} nodes in binary", dense, "binary"),
        Workload("hubs", "Generated, 10,000 neighbors", dense, "dense", hubs=True),
        Workload("computers", "Amazon Computers, 767 numbers", computers, "dense"),
        Workload("mutag", "MUTAG, a whole graph", Subject("mutag", cache), "graph"),
    ]
    return {workload.key: workload for workload in listed}
