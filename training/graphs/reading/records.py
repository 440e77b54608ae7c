"""Graphs as /predict/graph bodies with their labels: JSON Lines, dictionaries, or PyG's `Data`."""

import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ....core.contract import Limits
from ....core.errors import InputError, brief
from ....core.graphs.contract import read_graph
from ....core.graphs.molecules import ATOM_CODES
from ...tables.files import open_file
from ...tables.loading import series_of
from ...tables.table import Table
from ..collection import Collection, unlabelled
from .options import GraphOptions
from .targets import with_columns

_LIMITS = Limits(neighbors=20_000_000)


def read_json_lines(path: Path, options: GraphOptions, labelled: bool) -> Collection:
    with open_file(path, "graphs") as file:
        try:
            with io.TextIOWrapper(file.stream, options.encoding) as text:
                return _collect(_parsed(text, file.origin), file.origin, "line", options, labelled)
        except (UnicodeError, LookupError) as error:
            raise InputError(f"{file.origin}: cannot be read ({error}); name its --encoding") from None


def read_records(records: Iterable[Any], options: GraphOptions, labelled: bool) -> Collection:
    bodies = (_from_pyg(record) if hasattr(record, "edge_index") else record for record in records)
    return _collect(enumerate(bodies, 1), "graphs", "row", options, labelled)


def _parsed(lines: Iterable[str], origin: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, 1):
        if line := line.removeprefix("\ufeff").strip():
            try:
                yield number, json.loads(line)
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"{origin}, line {number}: found {brief(line)}, expected one graph's JSON object on "
                    f"each line ({getattr(error, 'msg', error)})"
                ) from None


def _from_pyg(data: Any) -> dict[str, Any]:
    body = {
        "num_nodes": data.num_nodes,
        "edges": [] if data.edge_index is None else data.edge_index.T.tolist(),
    }
    if data.x is not None:
        body["nodes"] = data.x.reshape(data.num_nodes, -1).tolist()
    if data.y is not None:
        body["label"] = np.squeeze(data.y.tolist() if hasattr(data.y, "tolist") else data.y).tolist()
    return body


def _collect(
    records: Iterable[tuple[int, Any]], origin: str, unit: str, options: GraphOptions, labelled: bool
) -> Collection:
    beside = ["id", "label", "value", "split", options.label, options.id, options.split_column]
    dropped, graphs, smiles, lines, columns = {*beside, *options.ignore}, [], [], [], []
    for line, record in records:
        try:
            if not isinstance(record, dict):
                raise InputError(f"found {brief(record)}, expected an object with nodes and edges, or smiles")
            graphs.append(read_graph({k: v for k, v in record.items() if k not in dropped}, _LIMITS))
            if (width := graphs[-1].x.shape[1]) != (first := graphs[0].x.shape[1]):
                raise InputError(
                    f"nodes: found {width} numbers for each, expected {first} as in the first graph"
                )
        except InputError as error:
            raise InputError(f"{origin}, {unit} {line}: {error}") from None
        lines.append(line)
        smiles.append(record.get("smiles"))
        columns.append({key: record[key] for key in beside if record.get(key) is not None})
    names = dict.fromkeys(key for row in columns for key in row)
    frame = pl.DataFrame([series_of(name, [row.get(name) for row in columns]) for name in names])
    atoms = {"categories": list(range(len(ATOM_CODES))), "atoms": True} if any(smiles) else {}
    data = unlabelled(origin, graphs, smiles=smiles if all(smiles) else None, **atoms)
    return with_columns(
        data, Table(frame, origin, np.array(lines) if unit == "line" else None), options, labelled
    )
