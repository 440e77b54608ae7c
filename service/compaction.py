"""Folding the log into the snapshot. A server runs this in a process of its own, so as not to stall."""

import os
import sys
import time
from contextlib import closing
from pathlib import Path

from ..core.adjacency import Adjacency
from ..core.bundle import Bundle
from ..core.entries import Entry, NodeEntry
from ..core.errors import BundleError, OneHopError
from ..core.repository import versions
from .log import UpdateLog
from .snapshot import Change, history, write_snapshot
from .store import open_store

_Edge = tuple[str, str, bool]
REMEMBERED_REMOVALS = 100_000
"""Of things that no bundle holds. They still apply to one trained later from tables that do."""
_GRACE = 1.0
"""Seconds between the snapshot and the trim, for other workers to read what is about to go."""


def compact(log: UpdateLog, model: Path, grace: float = 0.0, remembered: int = REMEMBERED_REMOVALS) -> None:
    fold, through = _Fold(log.exported()), 0
    for through, entry, born in history(log, 0):
        fold.add(through, entry, born)
    write_snapshot(log, through, fold.changes(_Bundles(model), remembered))
    time.sleep(grace)
    log.trim(through)


class _Bundles:
    """What any version in the repository holds. One that cannot be read might hold anything."""

    def __init__(self, model: Path) -> None:
        try:
            bundles = [Bundle(model / str(version)) for version in versions(model)]
        except BundleError:
            bundles = []
        self._graphs = [(bundle.id_index(), Adjacency.of(bundle, "incoming")) for bundle in bundles]

    def may_hold_node(self, name: str) -> bool:
        return not self._graphs or any(index.find(name) is not None for index, _ in self._graphs)

    def may_hold_edge(self, a: str, b: str) -> bool:
        for index, edges in self._graphs:
            u, v = index.find(a), index.find(b)
            if u is not None and v is not None and (edges.weight(u, v) or edges.weight(v, u)):
                return True
        return not self._graphs


class _Fold:
    """The last write to each node's features, each label and each edge.

    A removal is remembered for as long as a bundle, or an export that may become one, may hold the thing
    removed. Of the other removals, whose `born` is not None, only the latest are.
    """

    def __init__(self, exported: int) -> None:
        self._exported = exported
        self._nodes: dict[str, dict[str, Change]] = {}
        self._edges: dict[_Edge, Change] = {}
        self._removed_at: dict[str, int] = {}

    def add(self, version: int, entry: Entry, born: int | None) -> None:
        directed = entry.get("directed", False)
        for a, b in entry.get("remove_edges", ()):
            self._edge(version, a, b, 0.0, directed, born)
        for name in entry.get("remove_nodes", ()):
            parts = self._nodes.get(name, {})
            since = self._unless_exported(parts.get("create") or next(iter(parts.values()), None), born)
            self._nodes[name] = {"remove": (version, {"remove_nodes": [name]}, since)}
            self._removed_at[name] = version
        for node in entry.get("nodes", ()):
            self._node(version, node, born)
        for a, b, weight in entry.get("add_edges", ()):
            self._edge(version, a, b, weight, directed, born)

    def changes(self, bundles: _Bundles, remembered: int) -> list[Change]:
        """In the order of writing: the sort is stable, and a node comes before the edges that need it."""
        changes = [change for parts in self._nodes.values() for change in parts.values()]
        changes += [change for key in self._edges if (change := self._standing(key))]
        changes.sort(key=lambda change: change[0])
        spare = [
            at
            for at, (_, entry, born) in enumerate(changes)
            if born is not None and ("remove_nodes" in entry or "remove_edges" in entry)
        ]
        oldest = spare[: max(0, len(spare) - remembered)]
        forgotten = {at for at in oldest if not self._needed(changes[at][1], bundles)}
        return [change for at, change in enumerate(changes) if at not in forgotten]

    def _needed(self, removal: Entry, bundles: _Bundles) -> bool:
        for a, b in removal.get("remove_edges", ()):
            spellings = {_key(a, b, True), _key(b, a, True), _key(a, b, False)}
            standing = filter(None, map(self._standing, spellings))
            return any("add_edges" in change[1] for change in standing) or bundles.may_hold_edge(a, b)
        return any(map(bundles.may_hold_node, removal.get("remove_nodes", ())))

    def _node(self, version: int, node: NodeEntry, born: int | None) -> None:
        name = node["id"]
        parts = self._nodes.setdefault(name, {})
        if node.get("create") and "create" not in parts:
            # Kept apart from the features, so that edges written before the latest features find their end.
            since = born if all(part[2] is not None for part in parts.values()) else None
            parts["create"] = version, {"nodes": [{"id": name, "create": True}]}, since
        if "features" in node:
            written = NodeEntry(id=name, create=True, features=node["features"])
            parts["features"] = version, {"nodes": [written]}, None
        if "label" in node:
            parts.pop("label", None)
            parts["label"] = version, {"nodes": [{"id": name, "label": node["label"]}]}, None

    def _edge(self, version: int, a: str, b: str, weight: float, directed: bool, born: int | None) -> None:
        key = _key(a, b, directed)
        before = self._standing(key)
        self._edges.pop(key, None)
        entry: Entry = {"add_edges": [(a, b, weight)]} if weight else {"remove_edges": [(a, b)]}
        if directed:
            entry["directed"] = True
        since = (before[2] if before else born) if weight else self._unless_exported(before, born)
        self._edges[key] = version, entry, since

    def _standing(self, key: _Edge) -> Change | None:
        """The edge's last change, unless the removal of one of its ends has overtaken it."""
        change = self._edges.get(key)
        removed_at = max(self._removed_at.get(key[0], 0), self._removed_at.get(key[1], 0))
        return change if change and change[0] > removed_at else None

    def _unless_exported(self, before: Change | None, born: int | None) -> int | None:
        return born if before is None or (before[2] or 0) > self._exported else None


def _key(a: str, b: str, directed: bool) -> _Edge:
    return (a, b, True) if directed else (min(a, b), max(a, b), False)


def _main(state: str, model: Path) -> None:
    os.nice(5)
    try:
        if log := open_store(state, model.name).find_log():
            with closing(log), log.compaction_lock(wait=False):
                compact(log, model, _GRACE)
    except BlockingIOError:
        pass  # Another worker's compaction, or an export, is under way.
    except (OneHopError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main(os.environ["ONEHOP_STATE"], Path(sys.argv[1]))
