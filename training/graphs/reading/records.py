"""Graphs as /predict/graph bodies with their labels: JSON Lines, dictionaries, or PyG's `Data`."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ....core.contract import Limits
from ....core.errors import InputError, brief
from ....core.graphs.contract import PARTS, read_graph
from ....core.graphs.molecules import ATOM_CODES
from ...tables.files import open_file
from ...tables.loading import series_of
from ...tables.table import Table, name_key
from ..collection import Collection, unlabelled
from .options import GraphOptions
from .smiles import names_smiles, read_smiles
from .targets import with_columns

_LIMITS = Limits(neighbors=20_000_000)
_ARRAY = re.compile(r"\[\s*(\{|\]?$)")


def read_json(path: Path, options: GraphOptions, labelled: bool) -> Collection:
    """JSON Lines, or one array. Molecules with no nodes or edges beside them are a table like any other."""
    with open_file(path, "graphs") as file:
        try:
            with io.TextIOWrapper(file.stream, options.encoding) as text:
                unit, records = _parsed(text, file.origin)
                first = list(islice(records, 1))
                if not (options.smiles or (first and _is_molecule(first[0][1]))):
                    return _collect(chain(first, records), file.origin, unit, options, labelled)
        except (UnicodeError, LookupError) as error:
            raise InputError(f"{file.origin}: cannot be read ({error}); name its --encoding") from None
    return read_smiles(path, options, labelled)


def _is_molecule(record: Any) -> bool:
    keys = set(map(name_key, record)) if isinstance(record, dict) else set()
    return any(map(names_smiles, keys)) and keys.isdisjoint(("nodes", "numnodes", "edges"))


def read_records(records: Iterable[Any], options: GraphOptions, labelled: bool) -> Collection:
    records = list(records)
    bodies = (_from_pyg(record) if hasattr(record, "edge_index") else record for record in records)
    numbered = "int" in str(getattr(getattr(records[0], "y", None), "dtype", "")) if records else False
    if numbered and not options.task:  # PyG keeps classes as integers, and amounts as floats.
        options = replace(options, task="classification")
    return _collect(enumerate(bodies, 1), "graphs", "row", options, labelled)


def _parsed(text: Iterator[str], origin: str) -> tuple[str, Iterator[tuple[int, Any]]]:
    """What the records are counted in, and each with its number."""

    def parse(number: int, source: str) -> Any:
        try:
            return json.loads(source)
        except (ValueError, RecursionError) as error:
            below = getattr(error, "lineno", 1) - 1
            found = brief(source.split("\n")[below].strip())
            raise InputError(
                f"{origin}, line {number + below}: found {found}, expected one graph's JSON object on each "
                f"line, or one array of them ({getattr(error, 'msg', error)})"
            ) from None

    stripped = (line.removeprefix("\ufeff").strip() for line in text)
    lines = ((number, line) for number, line in enumerate(stripped, 1) if line)
    first = list(islice(lines, 1))
    if first and _ARRAY.match(first[0][1]):
        return "row", enumerate(parse(first[0][0], "\n".join([first[0][1], *stripped])), 1)
    return "line", ((number, parse(number, line)) for number, line in chain(first, lines))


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
    known, graphs, smiles, lines, columns = {*PARTS, *beside, *options.ignore}, [], [], [], []
    beside = [key for key in beside if key not in options.ignore]
    parts = [key for key in PARTS if key not in options.ignore]
    for line, record in records:
        try:
            if not isinstance(record, dict):
                raise InputError(f"found {brief(record)}, expected an object with nodes and edges, or smiles")
            if unknown := [key for key in record if key not in known]:
                raise InputError(
                    f"found the key {brief(unknown[0])}, expected {', '.join(PARTS)}, id, label, value or "
                    f"split; {'name it with --label, or ' * labelled}leave it out with --ignore"
                )
            graphs.append(read_graph({key: record[key] for key in parts if key in record}, _LIMITS))
            if (width := graphs[-1].x.shape[1]) != (first := graphs[0].x.shape[1]):
                raise InputError(
                    f"nodes: found {width} numbers for each, expected {first} as in the first graph"
                )
        except InputError as error:
            raise InputError(f"{origin}, {unit} {line}: {error}") from None
        lines.append(line)
        smiles.append(record.get("smiles") if "smiles" in parts else None)
        columns.append({key: record[key] for key in beside if record.get(key) is not None})
    names = dict.fromkeys(key for row in columns for key in row)
    frame = pl.DataFrame([series_of(name, [row.get(name) for row in columns]) for name in names])
    atoms = {"categories": list(range(len(ATOM_CODES))), "atoms": True} if any(smiles) else {}
    data = unlabelled(origin, graphs, smiles=smiles if all(smiles) else None, **atoms)
    return with_columns(
        data, Table(frame, origin, np.array(lines) if unit == "line" else None), options, labelled
    )
