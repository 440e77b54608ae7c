"""The current graph, live writes included, as tables to train the next version from."""

import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ...core.encoding.dates import parse_date
from ...core.encoding.schema import Column
from ...core.encoding.values import parse_boolean, parse_number, parse_vector
from ...core.errors import InputError
from ...core.graph import StoredNode
from ...core.manifest import Manifest
from ...core.predictor import Predictor
from ...core.stamp import STAMP_COLUMN
from .features import VECTOR_COLUMN
from .loading import spelled_cells
from .table import SCHEMA_KEY, counted, listed
from .writing import write_parquet

NODES, EDGES = "nodes.parquet", "edges.parquet"
_CHUNK = 50_000
_CHUNK_NUMBERS = 1 << 24


def check_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"--out: found {folder}, which is in use; expected a new or empty folder")


def export_tables(predictor: Predictor, folder: Path) -> list[str]:
    """Write both tables, and give the options of `onehop train` that read them back."""
    manifest, graph = predictor.manifest, predictor.graph
    check_folder(folder)
    if graph.unusable:
        raise InputError(
            f"version {predictor.version} cannot read the features of "
            f"{counted(len(graph.unusable), 'written node')}: "
            f"{listed([graph.id_of(row) for row in graph.unusable])}. "
            "Write them again or remove them, or export a --version that can"
        )
    labels = dict.fromkeys(manifest.classes)

    def finish_nodes(frame: pl.LazyFrame) -> pl.LazyFrame:
        # An enum keeps the order of the classes.
        return frame.with_columns(pl.nth(1).cast(pl.Enum([label for label in labels if label is not None])))

    def finish_edges(frame: pl.LazyFrame) -> pl.LazyFrame:
        return frame if frame.select((pl.col("weight") != 1).any()).collect().item() else frame.drop("weight")

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".onehop-", dir=folder) as scratch:
        metadata = {SCHEMA_KEY: manifest.features.model_dump_json()}
        write_parquet(_node_chunks(predictor, labels), Path(scratch, NODES), finish_nodes, metadata)
        write_parquet(_edge_chunks(predictor), Path(scratch, EDGES), finish_edges)
        for name in (EDGES, NODES):
            Path(scratch, name).rename(folder / name)
    tables = ["--nodes", str(folder / NODES), "--edges", str(folder / EDGES)]
    columns = ["--id", manifest.id_column, "--label", manifest.label_column]
    # Editing the tables loses their metadata, which must not bring back a column that leaks the label.
    ignored = [word for name in _ignored(manifest) for word in ("--ignore", name)]
    return [*tables, *columns, *ignored, *["--directed"] * manifest.directed]


def _ignored(manifest: Manifest) -> list[str]:
    schema, reserved = manifest.features, (manifest.id_column, manifest.label_column)
    return [] if schema.columns is None else [name for name in schema.ignored if name not in reserved]


def _edge_chunks(predictor: Predictor) -> Iterator[pl.DataFrame]:
    edges, schema = (
        predictor.graph.stored_edges(),
        {"source": pl.String, "target": pl.String, "weight": pl.Float32},
    )
    yield pl.DataFrame(schema=schema)
    while chunk := list(islice(edges, 4 * _CHUNK)):
        yield pl.DataFrame(chunk, schema, orient="row")


def _node_chunks(predictor: Predictor, labels: dict[Any, None]) -> Iterator[pl.DataFrame]:
    """Adds each label that it meets to `labels`."""
    manifest, nodes = predictor.manifest, predictor.graph.stored_nodes()
    schema = manifest.features
    if not predictor.graph.num_nodes:
        raise InputError(f"the graph of {predictor.name} has no nodes left to export")
    lengths = {column.name: column.size for column in schema.columns or [] if column.kind == "vector"}
    if schema.columns is None and schema.width:
        lengths[VECTOR_COLUMN] = schema.width
    sparse: dict[str, bool] = {}
    while chunk := list(islice(nodes, max(1, min(_CHUNK, _CHUNK_NUMBERS // max(1, sum(lengths.values())))))):
        labels.update(dict.fromkeys(node.label for node in chunk))
        cells = {
            manifest.id_column: pl.Series([node.id for node in chunk], dtype=pl.String),
            manifest.label_column: pl.Series([node.label for node in chunk], dtype=pl.String),
        }
        if schema.columns is None and schema.width:
            cells[VECTOR_COLUMN] = _vectors(
                [node.features for node in chunk], schema.width, sparse, VECTOR_COLUMN
            )
        for column in schema.columns or []:
            values = _values(chunk, column.name)
            if column.kind == "vector":
                vectors = [parse_vector(value, column.length) for value in values]
                cells[column.name] = _vectors(vectors, column.length, sparse, column.name)
            else:
                cells[column.name] = _typed(column, values)
        cells |= {name: spelled_cells(_values(chunk, name)) for name in _ignored(manifest)}
        if predictor.stamp:
            cells[STAMP_COLUMN] = pl.Series([str(predictor.stamp)] * len(chunk))
        yield pl.DataFrame(cells)


def _values(nodes: list[StoredNode], name: str) -> list[Any]:
    return [node.features.get(name) if isinstance(node.features, dict) else None for node in nodes]


def _typed(column: Column, values: list[Any]) -> pl.Series:
    """One type for a column, however live writes spelled its values."""
    if column.kind == "number":
        numbers = [
            each if type(each) is float else parse_number(each, column.decimal, column.unit)
            for each in values
        ]
        return pl.Series(numbers, dtype=pl.Float64)
    if column.kind == "boolean":
        return pl.Series(list(map(parse_boolean, values)), dtype=pl.Boolean)
    if column.kind == "date":
        return spelled_cells(
            [(moment := parse_date(value, column.order)) and moment.isoformat() for value in values]
        )
    if column.kind == "category":
        return spelled_cells(values).cast(pl.Categorical)
    return spelled_cells(" ".join(filter(None, each)) if isinstance(each, list) else each for each in values)


def _vectors(vectors: list[Any], length: int, sparse: dict[str, bool], name: str) -> pl.Series:
    """The first chunk decides whether the column is written as indices and values."""
    present = pl.Series([vector is not None for vector in vectors])
    matrix = np.stack([np.zeros(length, np.float32) if vector is None else vector for vector in vectors])
    if sparse.setdefault(name, bool(4 * np.count_nonzero(matrix) < matrix.size)):
        rows, indices = (matrix != 0).nonzero()
        entries = pl.DataFrame(
            {"row": rows, "indices": indices.astype(np.int32), "values": matrix[rows, indices]}
        )
        grouped = pl.DataFrame({"row": np.arange(len(matrix))}).join(
            entries.group_by("row").agg("indices", "values"), "row", "left", maintain_order="left"
        )
        cells = grouped.select(
            pl.struct(pl.lit(length).alias("size"), pl.col("indices", "values").fill_null([]))
        ).to_series()
    else:
        cells = pl.Series(matrix).arr.to_list()
    return pl.select(pl.when(present).then(cells)).to_series()
