"""An edge list: its header, if it has one, its two ends and its weights."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ...core.errors import InputError
from .ids import as_names, rows_of
from .loading import Source, load_tables
from .numbers import read_numbers
from .options import TableOptions
from .table import Table, counted, is_position, listed, name_key

_ENDS = (
    "source,target src,dst src,dest src,tgt source,dest source,destination origin,destination from,to "
    "start,end head,tail u,v sender,receiver sender,recipient payer,payee"
)
_PAIRS = [pair.split(",") for pair in _ENDS.split()]
_SAMPLE = 2000
_WEIGHTS = (1e-30, 1e30)


class EdgeList(NamedTuple):
    table: Table
    source: pl.Series
    target: pl.Series
    weights: np.ndarray | None


def load_edges(source: Source, options: TableOptions) -> Table:
    named = {name_key(name) for name in (options.source, options.target) if name and not is_position(name)}

    def is_header(fields: list[str]) -> bool:
        keys = {re.sub(r"(node)?(id)?$", "", name_key(name)) for name in fields}
        return named <= set(map(name_key, fields)) if named else any(map(keys.issuperset, _PAIRS))

    (table,) = load_tables(source, "edges", options.encoding, is_header)
    return table


def read_edges(table: Table, ids: pl.Series, options: TableOptions) -> EdgeList:
    """`ids` help to tell a header from an edge, and ends from other columns."""
    if not table.headed and _starts_with_header(table, ids):
        table = table.with_header()
    source, target = _end_columns(table, ids, options)
    weight = _weight_column(table, options)
    if weight in (source, target) or source == target:
        raise InputError(f"{table.origin}: expected different columns for --source, --target and --weight")
    if unused := [name for name in table.frame.columns if name not in (source, target, weight)]:
        hint = "" if weight else " If one holds weights, name it with --weight."
        table.note(f"columns not used: {listed(unused)}.{hint}")
    weights = None
    if weight is not None:
        numbers = read_numbers(table, weight, options.decimal).values.cast(pl.Float64)
        if len(bad := (~numbers.is_between(*_WEIGHTS) & (numbers != 0)).fill_null(True).arg_true()):
            raise table.fault(bad[0], weight, "a weight of 0 or more, up to 1e30; or pass --weight none")
        weights = numbers.to_numpy()
        if zeros := int((weights == 0).sum()):
            table.note(f"dropped {counted(zeros, 'edge')} of weight 0.")
            table, weights = table.where(weights > 0), weights[weights > 0]
    table = replace(table, frame=pl.DataFrame([table.frame[source], table.frame[target]]))
    return EdgeList(table, as_names(table, source), as_names(table, target), weights)


def _starts_with_header(table: Table, ids: pl.Series) -> bool:
    first = pl.Series(table.frame.row(0), dtype=pl.String)
    positions = list(map(str, range(len(first))))  # As pandas names unnamed columns.
    if first.to_list() == [None, *positions[:-1]]:
        return True
    known = rows_of(first, ids) >= 0
    if first.to_list() == positions:
        return not known[:2].all()
    return first.drop_nulls().cast(pl.Float64, strict=False).has_nulls() and not known.any()


def _end_columns(table: Table, ids: pl.Series, options: TableOptions) -> tuple[str, str]:
    names = table.frame.columns
    if len(names) < 2:
        raise InputError(f"{table.origin}: found one column, expected two: the ids at each edge's ends")
    source = options.source and table.column(options.source, "--source")
    target = options.target and table.column(options.target, "--target")
    if source and target:
        return source, target
    weight = _weight_column(table, options)
    ends = [name for name in names if name != weight and name != "Unnamed: 0"]
    if len(ends) > 2:
        sample = table.frame.gather_every(len(table) // _SAMPLE + 1)
        ends = [
            name
            for name in ends
            if not sample[name].dtype.is_nested()
            and 2 * (rows_of(sample[name].cast(pl.String), ids) >= 0).sum() > len(sample)
        ]
    # With fewer than two, the ids don't match, and `resolve` will show how.
    if named := [pair for pair in _named_ends(names) if len(ends) < 2 or not set(pair).isdisjoint(ends)]:
        ends = max(named, key=lambda pair: len(set(pair).intersection(ends)))
    elif names[0] == "1" and (
        len(ends) < 2 or (ends[:2] == names[:2] and not _counts_rows(table.frame["1"]))
    ):
        ends = names[:2]
    if len(ends) != 2 or (source or target or ends[0]) not in ends:
        raise InputError(
            f"{table.origin}: found the columns {listed(names)}; "
            "name the two that hold node ids with --source and --target"
        )
    return (ends[1], ends[0]) if source == ends[1] or target == ends[0] else (ends[0], ends[1])


def _named_ends(names: list[str]) -> list[list[str]]:
    """Names that differ only in a word for the direction, like "from_user" and "to_user"; shortest first."""
    keys = {name_key(name): name for name in names}
    return [
        [keys[key], keys[other]]
        for start, end in _PAIRS
        for key in sorted(keys, key=len)
        for other in (end + key.removeprefix(start), key.removesuffix(start) + end)
        if other in keys and len(other) == len(key) - len(start) + len(end)
    ]


def _counts_rows(cells: pl.Series) -> bool:
    """Like the index that pandas and R save before the other columns."""
    steps = cells.head(_SAMPLE).cast(pl.Int64, strict=False).diff().slice(1)
    return len(steps) >= 2 and steps.eq_missing(1).all()


def _weight_column(table: Table, options: TableOptions) -> str | None:
    if options.weight is None:
        return table.find("weight") or table.find("weights") or table.find("edge_weight")
    return None if options.weight == "none" else table.column(options.weight, "--weight")


def resolve(edges: EdgeList, ids: pl.Series, origin: str) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Source rows, target rows and weights, without the edges whose ends are not both among `ids`."""
    source, target = rows_of(edges.source, ids), rows_of(edges.target, ids)
    known = (source >= 0) & (target >= 0)
    if known.all():
        return source, target, edges.weights
    examples = unknown_ends(edges, source >= 0, target >= 0, ids, origin)
    lost = counted(int((~known).sum()), "edge")
    edges.table.note(f"dropped {lost} to nodes that are not in {origin}, such as {examples}.")
    return source[known], target[known], None if edges.weights is None else edges.weights[known]


def unknown_ends(
    edges: EdgeList, sources: np.ndarray, targets: np.ndarray, ids: pl.Series, origin: str
) -> str:
    """Examples, given which sources and targets are known; or an error, if the ids evidently don't match."""
    known = sources & targets
    table, lost = edges.table, np.flatnonzero(~known)
    examples = ", ".join(
        f"{'a blank' if name is None else listed([name])} ({table.place(row)})"
        for row in lost[:3].tolist()
        for name in [(edges.target if sources[row] else edges.source)[row]]
    )
    if 2 * len(lost) > len(known):
        raise InputError(
            f"{table.origin}: {len(lost):,} of {counted(len(known), 'edge')} name a node that is not in "
            f"{origin}, such as {examples}. The ids there look like {listed(ids.head(3).to_list())}. "
            "Spell them alike, or name the right columns with --id, --source and --target"
        )
    return examples
