"""A table with a molecule in each row."""

import polars as pl

from ....core.errors import InputError
from ....core.graphs.molecules import ATOM_CODES, MAX_LENGTH, from_smiles
from ...tables.loading import Source, load_tables
from ...tables.nodes import without_totals
from ...tables.table import Table, is_position, listed, name_key
from ..collection import Collection, unlabelled
from .options import GraphOptions
from .targets import with_columns


def read_smiles(source: Source, options: GraphOptions, labelled: bool) -> Collection:
    def is_header(fields: list[str]) -> bool:
        keys = [name_key(field) for field in fields]
        return name_key(options.smiles) in keys if options.smiles else any(map(names_smiles, keys))

    (table,) = load_tables(source, "graphs", options.encoding, is_header)
    if not is_position(options.smiles or ""):
        table = table.with_header()
    table = without_totals(table)
    column = _column(table, options)
    texts, graphs, bad = [(text or "").strip() for text in table.frame[column].cast(pl.String)], [], []
    for row, text in enumerate(texts):
        try:
            graphs.append(from_smiles(text))
        except InputError:
            bad.append(row)
    if bad:
        others = f". So too in {len(bad) - 1:,} more: {listed(list(map(table.place, bad[1:])))}"
        expected = f"a valid SMILES string of up to {MAX_LENGTH:,} characters" + others * (len(bad) > 1)
        raise table.fault(bad[0], column, expected)
    data = unlabelled(table.origin, graphs, categories=list(range(len(ATOM_CODES))), atoms=True, smiles=texts)
    return with_columns(data, table, options, labelled, column)


def names_smiles(key: str) -> bool:
    return len(key) < 24 and (key.startswith("smiles") or key.endswith("smiles"))


def _column(table: Table, options: GraphOptions) -> str:
    if options.smiles:
        return table.column(options.smiles, "--smiles")
    alike = [name for name in table.frame.columns if names_smiles(name_key(name))]
    if found := table.find("smiles") or (len(alike) == 1 and alike[0]):
        return found
    raise InputError(
        f"{table.origin}: found the columns {listed(table.frame.columns, 30)}, expected one called smiles. "
        "Name it with --smiles, or give its position if there is no header"
    )
