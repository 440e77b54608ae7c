"""A table of nodes to score, as the nodes of a request."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from ...core.entries import pack_vector
from ...core.errors import InputError, brief
from ...core.manifest import Manifest
from ...core.predictor import Predictor
from ...core.stamp import STAMP_COLUMN
from ..graph import adjacency_of
from .columns import plain_cells
from .edges import load_edges, read_edges, unknown_ends
from .features import VECTOR_COLUMN, nameless_numbers
from .ids import as_names, checked_ids, id_column_by_name, rows_of, without_point
from .loading import Source
from .nodes import load_nodes
from .numbers import read_numbers
from .options import TableOptions
from .table import Table, counted, listed
from .vectors import Matrix, read_vectors


def read_questions(
    predictor: Predictor, nodes: Source, edges: Source | None, options: TableOptions, rows: int
) -> Iterator["Questions"]:
    """In pieces of about `rows`; but all at once with `edges`, which may join any two rows."""
    manifest = predictor.manifest
    names = [options.id or manifest.id_column, "id", VECTOR_COLUMN]
    names += [column.name for column in manifest.features.columns or []]
    spellings: dict[str, TableOptions] = {}
    piece = rows if edges is None else None
    for table in load_nodes(nodes, names, options.encoding, manifest.label_column, piece):
        yield Questions(predictor, table, edges, options, spellings)


class Questions:
    """A row with an id and no feature at all stands for the stored node.

    `spellings` keeps how each column's numbers or dates were read, so that later pieces are read alike.
    """

    def __init__(
        self,
        predictor: Predictor,
        table: Table,
        edges: Source | None,
        options: TableOptions,
        spellings: dict[str, TableOptions],
    ) -> None:
        manifest, self._predictor, self._find = predictor.manifest, predictor, predictor.graph.find
        self.table = table = replace(table, notes=[*table.notes])
        self.notes = table.notes
        id_column = (
            table.column(options.id, "--id")
            if options.id
            else table.find(manifest.id_column) or _spare_id_column(table, manifest)
        )
        if id_column is None and edges is not None:
            raise InputError(f"{table.origin}: found no id column, which --edges needs; name it with --id")
        if id_column is None:
            table.note("no id column, so every row is a new node with no neighbors.")
            self.ids: list[str | None] = [None] * len(table)
        else:
            self.ids = self._as_stored((as_names if edges is None else checked_ids)(table, id_column))
        unused = [*manifest.features.ignored, manifest.label_column, STAMP_COLUMN]
        unused = {
            id_column,
            *map(table.find, unused),
            *(table.column(name, "--ignore") for name in options.ignore),
        }
        self._features, self._blank = _read_features(table, unused, manifest, options, spellings)
        # Where the table holds only ids, an unknown one is a mistake rather than a new node.
        self._takes_new_nodes = not manifest.features.width or not unused.issuperset(table.frame.columns)
        self._cached = np.zeros(len(table), bool)
        self._adjacency: csr_array | None = None
        if edges is not None:
            self._read_edges(edges, options, manifest.directed)

    def __len__(self) -> int:
        return len(self.ids)

    def _as_stored(self, names: pl.Series) -> list[str | None]:
        """The name "7.0" means the node "7", unless the graph knows it as it is."""
        return [
            plain if plain != name and self._find(name) is None and self._find(plain) is not None else name
            for name, plain in zip(names.to_list(), without_point(names).to_list(), strict=True)
        ]

    def _read_edges(self, source: Source, options: TableOptions, directed: bool) -> None:
        table, ids = load_edges(source, options), pl.Series("id", self.ids, pl.String)
        sample = table.frame.gather_every(len(table) // 2000 + 1).select(
            pl.selectors.string(), pl.selectors.integer()
        )
        seen = {str(name) for cells in sample.iter_columns() for name in cells.drop_nulls()}
        stored = pl.Series([name for name in seen if self._find(name) is not None], dtype=pl.String)
        edges = read_edges(table, pl.concat([ids, stored]).unique(), options)
        self._weighted = edges.weights is not None
        if (
            options.weight is None
            and table.frame.width > 2
            and self._weighted != self._predictor.bundle.has("incoming.values")
        ):
            raise InputError(
                f"{table.origin}: found {'a' if self._weighted else 'no'} column called weight, but the "
                f"model was trained {'without' if self._weighted else 'with'} weights; "
                "pass --weight COLUMN or --weight none"
            )
        for end in (edges.source, edges.target):
            if end.has_nulls():
                raise edges.table.fault(end.is_null().arg_true()[0], end.name, "a node's id")
        ends = pl.concat([edges.source, edges.target])
        others = ends.filter(rows_of(ends, ids) < 0).unique(maintain_order=True)
        self._names: list[Any] = self.ids + self._as_stored(others)
        rows = rows_of(ends, pl.concat([ids, others])).reshape(2, -1)
        self._adjacency = adjacency_of(rows[0], rows[1], edges.weights, len(self._names), directed)

        linked = np.flatnonzero(np.diff(self._adjacency.indptr)[: len(self)])
        if len(ends) and not (rows < len(self)).any():
            raise InputError(
                f"{table.origin}: no edge touches a node of {self.table.origin}: found ids such as "
                f"{listed(others.head(3).to_list())}, expected some like {listed(ids.head(3).to_list())}"
            )
        found = [self._find(name) is not None for name in self._names[len(self) :]]
        sources, targets = np.concatenate((np.ones(len(self), bool), np.array(found, bool)))[rows]
        unknown_ends(edges, sources, targets, ids, f"{self.table.origin} or the model's graph")
        if replaced := sum(self._find(self._names[row]) is not None for row in linked.tolist()):
            table.note(f"its edges stand in for the stored ones of {counted(replaced, 'known node')}.")
        self.notes += table.notes

    @contextmanager
    def introduced(self, chunk: int) -> Iterator[None]:
        """For a while, the predictor's own copy of the graph holds the new nodes that other rows name.

        They have no label and no stored edge, so their messages are those of nodes in the same request. Each
        is computed once, whichever chunks name it.
        """
        named = np.zeros(0, int) if self._adjacency is None else np.unique(self._adjacency.indices)
        rows = [row for row in named[named < len(self)].tolist() if self._is_new(row)]
        graph, updater = self._predictor.graph, self._predictor.updater
        try:
            for start in range(0, len(rows), chunk):
                part = rows[start : start + chunk]
                nodes: list[Any] = [
                    {
                        "id": self.ids[row],
                        "create": True,
                        "features": {"columns": given} if isinstance(given, dict) else pack_vector(given),
                    }
                    for row, given in zip(part, self._features_of(part), strict=True)
                ]
                updater.apply([{"nodes": nodes}])
                # One whose features don't fit is sent with them, and so gets its error.
                self._cached[part] = [self._find(node["id"]) not in graph.unusable for node in nodes]
            yield
        finally:
            updater.apply([{"remove_nodes": [self._names[row] for row in rows]}])

    def chunk(self, start: int, stop: int) -> list[dict[str, Any]]:
        rows = range(start, stop)
        nodes: list[dict[str, Any]] = [{"id": self.ids[row]} for row in rows]
        fresh = [row for row in rows if not self._cached[row] and (not self._blank[row] or self._is_new(row))]
        for row, features in zip(fresh, self._features_of(fresh), strict=True):
            nodes[row - start]["features"] = features
        if (adjacency := self._adjacency) is not None:
            for node, (first, last) in zip(
                nodes, pairwise(adjacency.indptr[start : stop + 1].tolist()), strict=True
            ):
                if first < last:
                    node["neighbors"] = [
                        self._names[other] for other in adjacency.indices[first:last].tolist()
                    ]
                    node["neighbor_weights"] = adjacency.data[first:last].tolist() if self._weighted else None
        return nodes

    def _is_new(self, row: int) -> bool:
        return self._takes_new_nodes and ((name := self.ids[row]) is None or self._find(name) is None)

    def _features_of(self, rows: list[int]) -> Any:
        features = self._features[np.array(rows, np.int64)]
        if isinstance(features, pl.DataFrame):
            return features.to_dicts()
        return features if isinstance(features, np.ndarray) else features.toarray()


def _spare_id_column(table: Table, manifest: Manifest) -> str | None:
    name = id_column_by_name(table)
    return None if name in {column.name for column in manifest.features.columns or []} else name


def _read_features(
    table: Table,
    unused: set[str | None],
    manifest: Manifest,
    options: TableOptions,
    spellings: dict[str, TableOptions],
) -> tuple[pl.DataFrame | Matrix, np.ndarray]:
    """Raw columns or vectors, and which rows have none."""
    schema = manifest.features
    names = [name for name in table.frame.columns if name not in unused]
    if not names:
        return np.zeros((len(table), 0), np.float32), np.ones(len(table), bool)
    if schema.columns is None and schema.width:
        return _read_vectors(table, names, schema.width, options, spellings)
    table = replace(table, frame=pl.DataFrame([table.frame[name] for name in names]))
    found = {name: column for column in schema.columns or [] if (name := table.find(column.name))}
    expected = [column.name for column in schema.columns or []]
    if unknown := [name for name in names if name not in found]:
        raise InputError(
            f"{table.origin}: found columns that the model does not know: {listed(unknown)}. It reads "
            f"{listed(expected, 30) or 'none'}. Rename them, or pass them to --ignore"
        )
    plain = {}
    for name, column in found.items():
        plain[column.name], spellings[name] = plain_cells(table, name, column, spellings.get(name, options))
    frame = pl.DataFrame(plain)
    if absent := [name for name in expected if name not in frame.columns]:
        table.note(f"columns left out, and so blank: {listed(absent)}.")
    return frame, np.all([cells.is_null().to_numpy() for cells in frame.iter_columns()], 0)


def _read_vectors(
    table: Table, names: list[str], width: int, options: TableOptions, spellings: dict[str, TableOptions]
) -> tuple[Matrix, np.ndarray]:
    if name := table.find(VECTOR_COLUMN):
        return read_vectors(table, name, width)
    if len(names) != width:
        raise InputError(
            f"{table.origin}: found the columns {listed(names)}, expected {counted(width, 'column')} of "
            f"numbers, or one called {brief(VECTOR_COLUMN)} that holds a vector"
        )
    commas = any(each.decimal == "comma" for each in (options, *spellings.values()))
    x = None if commas else nameless_numbers(table, names)
    if x is None:
        x = np.empty((len(table), width), np.float32)
        for at, name in enumerate(names):
            spelling = spellings.get(name, options)
            x[:, at], mark, _ = read_numbers(table, name, spelling.decimal)
            spellings[name] = replace(spelling, decimal=mark)
    blank = np.isnan(x).sum(1) == width
    if len(gaps := np.argwhere(np.isnan(x) & ~blank[:, None])):
        raise table.fault(int(gaps[0, 0]), names[gaps[0, 1]], "a number")
    return np.nan_to_num(x), blank
