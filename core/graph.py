"""The cached graph: a bundle's nodes and edges, and whatever has been written since."""

import threading
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import orjson

from .adjacency import Adjacency, Neighborhood
from .bundle import Bundle
from .compiled.lookup import find_rows
from .entries import unpack_features
from .rows import Rows
from .strings import Strings

RawFeatures = np.ndarray | dict[str, Any]
_FEW_NAMES = 16


class StoredNode(NamedTuple):
    id: str
    features: RawFeatures
    """A float32 vector, or raw values by column."""
    label: str | None


class CachedGraph:
    """Nodes are rows. Readers and the writer hold `lock`, so that a reader sees all of a write or none."""

    def __init__(self, bundle: Bundle) -> None:
        self.lock = threading.Lock()
        self.directed = bundle.manifest.directed
        self.own = Rows(bundle.array("own", "c"))
        self.messages = Rows(bundle.array("messages", "c"))
        self.incoming = Adjacency.of(bundle, "incoming")
        self.outgoing = Adjacency.of(bundle, "outgoing") if self.directed else self.incoming
        self.unusable: set[int] = set()
        """Written nodes whose features this model cannot read. They send no message."""

        self._classes = bundle.manifest.classes
        self._ids, self._index, self._labels = (
            bundle.strings("ids"),
            bundle.id_index(),
            bundle.array("labels"),
        )
        self._features = _StoredFeatures(bundle)
        self._frozen = bundle.array("frozen") if bundle.has("frozen") else None
        self._stored = len(self._ids)
        self._removed: set[int] = set()
        self._added: dict[str, int] = {}
        self._added_ids: dict[int, str] = {}
        self._free: list[int] = []
        self._written_features: dict[int, bytes] = {}
        self._written_labels: dict[int, str | None] = {}

    @property
    def num_nodes(self) -> int:
        return self._stored - len(self._removed) + len(self._added)

    @property
    def num_edges(self) -> int:
        return self.incoming.size if self.directed else self.incoming.size // 2

    @property
    def num_rows(self) -> int:
        return self._stored + len(self._added) + len(self._free)

    def find(self, node_id: str) -> int | None:
        row = self._index.find(node_id)
        if row is None:
            return self._added.get(node_id)
        return None if row in self._removed else row

    def find_all(self, ids: Strings) -> np.ndarray:
        """Each id's row, or -1 if it is unknown or empty."""
        rows = find_rows(ids.data, ids.offsets, *self._index.arrays)
        for at in np.flatnonzero(rows < 0).tolist() if self._added else ():
            rows[at] = self._added.get(ids[at], -1)
        if self._removed and not self._removed.isdisjoint(listed := rows.tolist()):
            rows[[row in self._removed for row in listed]] = -1
        return rows

    def rows_of(self, names: Collection[str]) -> list[int | None]:
        """`find` for each name, in one compiled call if there are enough to pay for it."""
        if len(names) <= _FEW_NAMES:
            return list(map(self.find, names))
        return [None if row < 0 else row for row in self.find_all(Strings.of(names)).tolist()]

    def exists(self, row: int) -> bool:
        return row not in self._removed if row < self._stored else row in self._added_ids

    def id_of(self, row: int) -> str:
        return self._ids[row] if row < self._stored else self._added_ids[row]

    def label_of(self, row: int) -> str | None:
        if row in self._written_labels:
            return self._written_labels[row]
        return self._classes[self._labels[row]] if self._labels[row] >= 0 else None

    def features_of(self, row: int) -> RawFeatures:
        if row in self._written_features:
            return unpack_features(orjson.loads(self._written_features[row]))
        return self._features[row]

    def bundled_features_of(self, row: int) -> RawFeatures | None:
        return self._features[row] if row < self._stored else None

    def frozen_of(self, node_id: str | None) -> np.ndarray | float:
        """Inputs that were fixed at training; zeros for a node that the bundle does not hold."""
        row = None if node_id is None else self._index.find(node_id)
        return 0.0 if row is None or self._frozen is None else self._frozen[row]

    def senders(self, row: int) -> Neighborhood:
        rows, weights = self.incoming[row]
        if self.unusable:
            usable = np.array([other not in self.unusable for other in rows.tolist()], bool)
            return rows[usable], None if weights is None else weights[usable]
        return rows, weights

    def node(self, row: int) -> StoredNode:
        return StoredNode(self.id_of(row), self.features_of(row), self.label_of(row))

    def stored_nodes(self) -> Iterator[StoredNode]:
        return (self.node(row) for row in range(self.num_rows) if self.exists(row))

    def stored_edges(self) -> Iterator[tuple[str, str, float]]:
        """(source, target, weight); an undirected edge comes once."""
        for row in filter(self.exists, range(self.num_rows)):
            target, (rows, weights) = self.id_of(row), self.incoming[row]
            values = [1.0] * len(rows) if weights is None else weights.tolist()
            for other, weight in zip(rows.tolist(), values, strict=True):
                if self.directed or other < row:
                    yield self.id_of(other), target, weight

    def add_node(self, node_id: str) -> int:
        """A row with no edges and no label. The caller writes its features and fills its cache."""
        row = self._index.find(node_id)
        if row is None:
            row = self._free.pop() if self._free else self.num_rows
            self._added[node_id], self._added_ids[row] = row, node_id
        self._removed.discard(row)
        self._written_labels[row] = None
        self.write_features(row, {"columns": {}})
        return row

    def write_features(self, row: int, packed: dict[str, Any]) -> None:
        # The copy gives back the spare room that orjson leaves in its result.
        self._written_features[row] = bytes(memoryview(orjson.dumps(packed)))

    def write_label(self, row: int, label: str | None) -> None:
        self._written_labels[row] = label

    def set_edge(self, source: int, target: int, weight: float) -> None:
        """A weight of 0 removes it."""
        self.incoming.set(target, source, weight)
        self.outgoing.set(source, target, weight)

    def remove_node(self, row: int) -> None:
        for source in self.incoming[row][0].tolist():
            self.set_edge(source, row, 0.0)
        for target in self.outgoing[row][0].tolist():
            self.set_edge(row, target, 0.0)
        self._written_features.pop(row, None)
        self._written_labels.pop(row, None)
        self.unusable.discard(row)
        if row < self._stored:
            self._removed.add(row)
        else:
            del self._added[self._added_ids.pop(row)]
            self._free.append(row)


class _StoredFeatures:
    def __init__(self, bundle: Bundle) -> None:
        self._width = bundle.manifest.features.width
        self._rows = bundle.strings("rows") if bundle.has("rows.data") else None
        self._dense = bundle.array("features") if bundle.has("features") else None
        parts = ("features.indptr", "features.indices", "features.values")
        self._sparse = [bundle.array(part) for part in parts if bundle.has(part)]

    def __getitem__(self, row: int) -> RawFeatures:
        if self._rows is not None:
            return orjson.loads(self._rows.raw(row))
        if self._dense is not None:
            return self._dense[row]
        indptr, indices, values = self._sparse
        span, vector = slice(indptr[row], indptr[row + 1]), np.zeros(self._width, np.float32)
        vector[indices[span]] = values[span]
        return vector
