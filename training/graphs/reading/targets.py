"""The columns that go with graphs, a row for each: what to predict, ids and the user's split."""

from dataclasses import replace

import numpy as np
import polars as pl

from ....core.encoding.values import BLANKS, parse_number
from ....core.errors import InputError, brief
from ...tables.cells import attempt, sample_of
from ...tables.ids import as_names
from ...tables.labels import read_labels
from ...tables.numbers import read_numbers, unit_of
from ...tables.roles import evident_split, roles_by_column
from ...tables.table import Table, listed
from ..collection import Collection
from .options import GraphOptions

_MOST_NUMBERED_CLASSES = 20


def with_columns(
    data: Collection, table: Table, options: GraphOptions, labelled: bool, graph: str | None = None
) -> Collection:
    """`graph` is the column that the graphs came from. Without `labelled`, only ids are read."""
    named = table.column(options.id, "--id") if options.id else table.find("id")
    data = replace(data, ids=None if named is None else as_names(table, named).to_list())
    if labelled:
        given = options.split_column
        split = table.column(given, "--split-column") if given else evident_split(table)
        label = _label_column(table, options, [named, split, graph])
        if table.find("value") == label and not table.separator:
            options = replace(options, task=options.task or "regression")
        data = with_targets(data, table, label, options)
        data = replace(
            data, label_column=label, roles=None if split is None else roles_by_column(table, split)
        )
    return replace(data, notes=data.notes + table.notes)


def _label_column(table: Table, options: GraphOptions, taken: list[str | None]) -> str:
    if options.label:
        return table.column(options.label, "--label")
    left = [name for name in table.frame.columns if name not in taken]
    named = [name for name in map(table.find, ("label", "value")) if name in left]
    if len(found := named or left) != 1:
        choices = (
            f"name one of {listed(left, 30)} with --label" if left else 'give each a "label" or a "value"'
        )
        raise InputError(f"{table.origin}: found {len(found) or 'no'} labels for each graph; {choices}")
    return str(found[0])


def with_targets(data: Collection, table: Table, name: str, options: GraphOptions) -> Collection:
    if (options.task or _evident_task(table, name)) == "classification":
        labels, classes = read_labels(table, name)
        return replace(data, labels=np.where(labels < 0, np.nan, labels), classes=classes)
    hint = "; for classes, pass --task classification"
    values = read_numbers(table, name, options.decimal, hint=hint).values.cast(pl.Float64)
    if values.drop_nulls().n_unique() < 2:
        raise InputError(f"{table.origin}, column {brief(name)}: found under two different values to learn")
    return replace(data, labels=values.to_numpy(writable=True))


def _evident_task(table: Table, name: str) -> str:
    """Numbers are amounts if some have a fraction or there are many different ones."""
    cells = as_names(table, name).drop_nulls().unique(maintain_order=True)
    sample = [cell for cell in sample_of(cells) if cell.lower() not in BLANKS]
    unit = unit_of(sample)
    parsed = (
        attempt(parse_number, v, "point", unit) or attempt(parse_number, v, "comma", unit) for v in sample
    )
    numbers = [number for number in parsed if number is not None]
    amounts = len(set(numbers)) > _MOST_NUMBERED_CLASSES or any(float(number) % 1 for number in numbers)
    return "regression" if amounts and 2 * len(numbers) > len(sample) else "classification"
