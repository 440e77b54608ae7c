"""Live writes: checking one against the graph, and applying logged ones to it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
import orjson
from pydantic import BeforeValidator, Field, Strict, TypeAdapter, WithJsonSchema
from typing_extensions import TypedDict

from .contract import STRICT, Features, Limits, Name, Names, SparseFeatures, Weight, check_count, validate
from .entries import Entry, NodeEntry, check_form, pack_vector
from .errors import InputError, NotFoundError, OneHopError, brief
from .graph import CachedGraph, RawFeatures
from .manifest import Manifest
from .propagation import with_labels
from .student import OVERFLOW, Student

_END = {"type": ["string", "integer"]}
_REFRESHED_AT_ONCE = 4096


def _weighted(edge: object) -> object:
    return [*edge, 1.0] if isinstance(edge, list) and len(edge) == 2 else edge


WeightedEdge = Annotated[
    tuple[Name, Name, Weight],
    Strict(False),
    BeforeValidator(_weighted),
    WithJsonSchema(
        {"type": "array", "prefixItems": [_END, _END, {"type": "number"}], "minItems": 2, "maxItems": 3}
    ),
]


class NodeUpdate(TypedDict, total=False):
    __pydantic_config__ = STRICT  # pyright: ignore[reportGeneralTypeIssues]
    id: Annotated[Name, Field(description="Required. A new node needs features too.")]
    features: Features
    sparse_features: SparseFeatures | None
    label: Annotated[Name | None, Field(description="A confirmed label; null takes it away.")]


class Update(TypedDict, total=False):
    __pydantic_config__ = STRICT  # pyright: ignore[reportGeneralTypeIssues]
    model: str | None
    nodes: Annotated[list[NodeUpdate], Field(fail_fast=True)]
    add_edges: Annotated[list[WeightedEdge], Field(fail_fast=True)]
    remove_edges: Annotated[list[Annotated[tuple[Name, Name], Strict(False)]], Field(fail_fast=True)]
    remove_nodes: Names


_UPDATE = TypeAdapter(Update)


def check_update(value: Any, limits: Limits) -> Update:
    if isinstance(value, dict):
        for key, items in value.items():
            if isinstance(items, list) and key in Update.__annotations__:
                check_count(key, len(items), limits.neighbors if key.endswith("edges") else limits.batch)
    return validate(_UPDATE, value)


class Updater:
    def __init__(self, manifest: Manifest, graph: CachedGraph, student: Student) -> None:
        self._graph, self._student = graph, student
        self._classes = {name: index for index, name in enumerate(manifest.classes)}
        self._label_mode = manifest.propagation.labels
        self._columns = manifest.features.columns is not None
        self._featureless = manifest.features.width == 0
        self.unfit: dict[int, str] = {}
        """Rows with written values that this model cannot read, and why. The values are kept."""

    def prepare(self, update: Update) -> Entry:
        """The entry to log, or an error if any part of the update is wrong. Changes nothing."""
        graph = self._graph
        removed = {str(name) for name in update.get("remove_nodes", ())}
        nodes = self._prepare_nodes(update.get("nodes", ()), removed)
        present = {node["id"] for node in nodes}
        dropped = dict.fromkeys((str(a), str(b)) for a, b in update.get("remove_edges", ()))
        edges = [(str(a), str(b), weight) for a, b, weight in update.get("add_edges", ())]
        for at, ((a, b, _), (source, target)) in enumerate(zip(edges, self._ends(edges), strict=True)):
            for end, row in ((a, source), (b, target)):
                if end in removed:
                    raise InputError(f"add_edges[{at}]: found {brief(end)}, which this update also removes")
                if row is None and end not in present:
                    raise NotFoundError(
                        f"add_edges[{at}]: found {brief(end)}, expected a node of the graph or of this update"
                    )
            if dropped and ((a, b) in dropped or (not graph.directed and (b, a) in dropped)):
                raise InputError(f"add_edges[{at}]: found {brief([a, b])}, which this update also removes")
        # Even what is not there is removed: another version of the model may hold it.
        entry: Any = {
            "directed": graph.directed,
            "remove_edges": list(dropped),
            "remove_nodes": sorted(removed),
            "nodes": nodes,
            "add_edges": [edge for edge in edges if edge[0] != edge[1]],
        }
        entry = {key: value for key, value in entry.items() if value}
        return entry

    def apply(self, entries: Iterable[Entry]) -> None:
        graph = self._graph
        stale: set[int] = set()
        with graph.lock:
            for entry in entries:
                self._apply(entry, stale)
            rows = sorted(stale)
            for start in range(0, len(rows), _REFRESHED_AT_ONCE):
                self._refresh(rows[start : start + _REFRESHED_AT_ONCE])

    def _prepare_nodes(self, nodes: Iterable[Mapping[str, Any]], removed: set[str]) -> list[NodeEntry]:
        entries: dict[str, NodeEntry] = {}
        vectors: dict[str, np.ndarray] = {}
        for at, node in enumerate(nodes):
            try:
                entry, vector = self._prepare_node(node)
                if entry["id"] in entries or entry["id"] in removed:
                    raise InputError(f"id: found {brief(entry['id'])} twice in this update, expected once")
            except OneHopError as error:
                raise type(error)(f"nodes[{at}].{error}") from None
            entries[entry["id"]] = entry
            if vector is not None:
                vectors[entry["id"]] = vector
        if vectors and (overflowed := self._student(list(vectors), list(vectors.values()))[2]):
            raise InputError(f"nodes[{list(entries).index(list(vectors)[overflowed[0]])}].{OVERFLOW}")
        return list(entries.values())

    def _prepare_node(self, node: Mapping[str, Any]) -> tuple[NodeEntry, np.ndarray | None]:
        entry = NodeEntry(id=str(node.get("id", "")))
        if not entry["id"]:
            raise InputError("id: found nothing, expected the node's id")
        vector, _ = self._student.vectorize(node)
        if vector is not None and not self._featureless:
            check_form(node.get("features"), self._columns)
            entry["features"] = (
                self._columns_entry(node["features"]) if self._columns else pack_vector(vector)
            )
        if vector is not None or self._featureless:
            entry["create"] = True
        elif self._graph.find(entry["id"]) is None:
            raise NotFoundError(
                f"id: found {brief(entry['id'])}, expected a node of the graph, or its features"
            )
        if "label" in node:
            label = entry["label"] = None if node["label"] is None else str(node["label"])
            if label is not None and label not in self._classes:
                raise InputError(
                    f"label: found {brief(label)}, expected one of {brief(list(self._classes), 200)}"
                )
        return entry, vector

    @staticmethod
    def _columns_entry(values: dict[str, Any]) -> dict[str, Any]:
        try:  # Ignored columns are stored too, and nothing else has looked at their values.
            orjson.dumps(values)
        except TypeError as error:
            raise InputError(f"features: found a value that cannot be stored: {error}") from None
        return {"columns": values}

    def _apply(self, entry: Entry, stale: set[int]) -> None:
        graph = self._graph
        both_ways = graph.directed and not entry.get("directed")
        if dropped := entry.get("remove_edges"):
            self._set_edges([(a, b, 0.0) for a, b in dropped], both_ways)
        for name in entry.get("remove_nodes", ()):
            if (row := graph.find(name)) is not None:
                graph.remove_node(row)
                stale.discard(row)
                self.unfit.pop(row, None)
        for node in entry.get("nodes", ()):
            row = graph.find(node["id"])
            if row is None:
                if not node.get("create"):
                    continue
                row = graph.add_node(node["id"])
            if "features" in node:
                graph.write_features(row, node["features"])
            if "label" in node:
                graph.write_label(row, node["label"])
            stale.add(row)
        if added := entry.get("add_edges"):
            self._set_edges(added, both_ways)

    def _set_edges(self, edges: Sequence[tuple[str, str, float]], both_ways: bool) -> None:
        for (_, _, weight), (source, target) in zip(edges, self._ends(edges), strict=True):
            if source is not None and target is not None:
                self._graph.set_edge(source, target, weight)
                if both_ways:
                    self._graph.set_edge(target, source, weight)

    def _ends(self, edges: Sequence[tuple[str, str, float]]) -> Iterable[tuple[int | None, int | None]]:
        """Each edge's two rows, with None for a node that does not exist."""
        rows = self._graph.rows_of([end for edge in edges for end in edge[:2]])
        return zip(rows[::2], rows[1::2], strict=True)

    def _refresh(self, rows: list[int]) -> None:
        """Recompute these rows' cache from their raw values."""
        graph = self._graph
        vectors, labels = [], []
        for row in rows:
            graph.unusable.discard(row)
            self.unfit.pop(row, None)
            label = graph.label_of(row)
            if label is not None and label not in self._classes:
                self.unfit[row] = "label: found a class that this version does not have"
            labels.append(-1 if label is None else self._classes.get(label, -1))
            vectors.append(self._current_vector(row))
        own, messages, overflowed = self._student([graph.id_of(row) for row in rows], vectors)
        messages = with_labels(messages, np.array(labels), len(self._classes), self._label_mode)
        for at, row in enumerate(rows):
            graph.own[row], graph.messages[row] = own[at], messages[at]
        for at in overflowed:
            self.unfit[rows[at]] = OVERFLOW
            graph.unusable.add(rows[at])

    def _current_vector(self, row: int) -> np.ndarray:
        """From the written features or, where this model cannot read them, from the bundle's own."""
        try:
            return self._vector(self._graph.features_of(row))
        except InputError as error:
            self.unfit[row] = str(error)
        if (bundled := self._graph.bundled_features_of(row)) is not None:
            return self._vector(bundled)
        self._graph.unusable.add(row)
        return np.zeros(self._student.vectorize.width, np.float32)

    def _vector(self, features: RawFeatures) -> np.ndarray:
        if self._featureless:
            return np.zeros(0, np.float32)
        check_form(features, self._columns)
        vector, _ = self._student.vectorize({"features": features})
        assert vector is not None
        return vector
