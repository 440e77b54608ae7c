"""A node table and an edge list to a `Graph`."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ...core.encoding import FeatureSchema
from ...core.strings import Strings
from ..graph import Graph, adjacency_of
from .options import TableOptions

Source = str | PathLike[str] | pl.DataFrame | Any


def read_tables(nodes: Source, edges: Source, options: TableOptions) -> Graph:
    """Each table is a file's path, or a polars or pandas data frame."""
    table, pairs = (t if isinstance(t, pl.DataFrame) else pl.read_csv(Path(t)) for t in (nodes, edges))
    id_column = options.id or table.columns[0]
    ids, names = table[id_column].cast(pl.String), table[options.label].cast(pl.String)
    classes = names.drop_nulls().unique().sort().to_list()
    x = table.drop(id_column, options.label).select(pl.selectors.numeric()).fill_null(0)
    source, target = (
        end.cast(pl.String).cast(pl.Enum(ids)).to_physical().to_numpy() for end in pairs.get_columns()[:2]
    )
    return Graph(
        ids=Strings.of(ids),
        x=x.to_numpy().astype(np.float32).reshape(len(ids), x.width),
        adjacency=adjacency_of(source, target, None, len(ids), options.directed),
        labels=names.cast(pl.Enum(classes)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy(),
        classes=classes,
        schema=FeatureSchema(width=x.width),
        directed=options.directed,
        id_column=id_column,
        label_column=options.label,
    )
