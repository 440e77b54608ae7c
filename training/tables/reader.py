"""A node table and an edge list to a `Graph`."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from ...core.errors import InputError, brief
from ...core.stamp import STAMP_COLUMN, Stamp
from ...core.strings import Strings
from ..graph import Graph, adjacency_of
from .edges import load_edges, read_edges, resolve
from .features import read_features
from .ids import check_not_shifted, checked_ids, find_id_column, row_number_ids
from .labels import read_labels
from .loading import Source
from .nodes import load_nodes
from .options import TableOptions
from .roles import describe_split, evident_split, roles_by_column, roles_by_time
from .table import Table, counted


def read_tables(nodes: Source, edges: Source, options: TableOptions) -> Graph:
    """Each table is a file's path, or a polars or pandas data frame."""
    if not options.label:
        raise InputError("--label: found nothing, expected the column to predict")
    if options.split_column and options.split_by_time:
        raise InputError("found both --split-column and --split-by-time, expected one of them")
    table, stamp = _take_stamp(*load_nodes(nodes, [options.label], options.encoding, options.label))
    label = table.column(options.label, "--label")
    labels, classes = read_labels(table, label)
    id_column, ids, adjacency, weighted, edge_notes = _read_structure(table, edges, label, options)
    split, roles = _read_split(table, label, labels, options)
    features = read_features(table, [id_column, label], split, labels, options)
    numbered = id_column not in table.frame.columns
    named = f"row numbers from {ids[0]} as ids" if numbered else f"ids in {brief(id_column)}"
    blanks = int((labels < 0).sum())
    unlabelled = f"; {blanks:,} unlabelled" if blanks else ""
    return Graph(
        ids=Strings.of(ids.to_list()),
        x=features.x,
        adjacency=adjacency,
        labels=labels,
        classes=classes,
        schema=features.schema,
        directed=options.directed,
        weighted=weighted,
        rows=features.rows,
        id_column=id_column,
        label_column=label,
        roles=roles,
        stamp=stamp,
        notes=[
            f"{table.origin}: {counted(len(table), 'node')}, with {named}{unlabelled}.",
            *table.notes,
            *features.notes,
            *([] if roles is None else [describe_split(split or "", roles, labels)]),
            *edge_notes,
        ],
    )


def _take_stamp(table: Table) -> tuple[Table, Stamp | None]:
    if STAMP_COLUMN not in table.frame.columns:
        return table, None
    cells = table.frame[STAMP_COLUMN].cast(pl.String)
    stamps = cells.drop_nulls().unique(maintain_order=True)
    if len(stamps) > 1:
        raise table.fault(
            (cells == stamps[1]).arg_true()[0], STAMP_COLUMN, f"{brief(stamps[0])}, of one export"
        )
    table = replace(table, frame=table.frame.drop(STAMP_COLUMN))
    return table, Stamp.parse(stamps[0]) if len(stamps) else None


def _read_structure(
    nodes: Table, source: Source, label: str, options: TableOptions
) -> tuple[str, pl.Series, csr_array, bool, list[str]]:
    """The id column, the ids, the adjacency, whether it is weighted, and notes."""
    table = load_edges(source, options)
    id_column = nodes.column(options.id, "--id") if options.id else find_id_column(nodes, table, {label})
    if id_column == label:
        raise InputError(f"--id: found {brief(label)}, the label too, expected a column of its own")
    if id_column is None:
        edges = read_edges(table, pl.int_range(len(nodes) + 1, eager=True).cast(pl.String), options)
        ids = row_number_ids(nodes, edges.table, [edges.source, edges.target])
        id_column = "onehop_id" if "id" in nodes.frame.columns else "id"
    else:
        ids = checked_ids(nodes, id_column)
        edges = read_edges(table, ids, options)
        if not options.id:
            check_not_shifted(nodes, ids.alias(id_column), edges.table, [edges.source, edges.target])
    if not len(edges.source) and table.separator:
        raise InputError(f"{table.origin}: found no edges, expected a row for each")
    sources, targets, weights = resolve(edges, ids, nodes.origin)
    ends = f"from {brief(edges.source.name)} to {brief(edges.target.name)}"
    origin, notes = table.origin, table.notes
    del table, edges
    adjacency = adjacency_of(sources, targets, weights, len(ids), options.directed)

    kept, loops = adjacency.nnz // (1 if options.directed else 2), int((sources == targets).sum())
    kind = ("" if weights is None else "weighted, ") + ("directed" if options.directed else "undirected")
    dropped = [
        counted(count, noun)
        for count, noun in ((len(sources) - loops - kept, "repeat"), (loops, "self-loop"))
        if count
    ]
    summary = (
        f"{origin}: {counted(kept, kind + ' edge')}, {ends}"
        + f"; dropped {' and '.join(dropped)}" * bool(dropped)
    )
    return id_column, ids, adjacency, weights is not None, [f"{summary}.", *notes]


def _read_split(
    table: Table, label: str, labels: np.ndarray, options: TableOptions
) -> tuple[str | None, np.ndarray | None]:
    if options.split_by_time:
        name = table.column(options.split_by_time, "--split-by-time")
        return name, roles_by_time(table, name, labels, options)
    if options.split_column:
        name = table.column(options.split_column, "--split-column")
    else:
        name = evident_split(table)
        # An export's new nodes have no role, so its old split would keep them from training.
        if name in (label, *map(table.find, [*options.ignore, *options.kinds])) or table.fitted:
            name = None
    return name, None if name is None else roles_by_column(table, name)
