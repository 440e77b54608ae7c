"""The columns that go with graphs, a row for each: what to predict, ids and the user's split."""

from dataclasses import replace

import numpy as np
import polars as pl

from ....core.encoding.values import BLANKS, parse_number
from ....core.errors import InputError, brief
from ...graph import Role
from ...tables.cells import attempt, sample_of
from ...tables.ids import as_names
from ...tables.labels import read_labels
from ...tables.numbers import read_numbers, unit_of
from ...tables.roles import roles_by_column
from ...tables.table import Table, listed
from ..collection import Collection
from .options import GraphOptions

_MOST_NUMBERED_CLASSES = 20


def with_columns(
    data: Collection, table: Table, options: GraphOptions, labelled: bool, graph: str | None = None
) -> Collection:
    """`graph` is the column that the graphs came from. Without `labelled`, only ids are read."""
    ignored = [table.column(name, "--ignore") for name in options.ignore] if graph else []

    def column(given: str | None, option: str, usual: str) -> str | None:
        if given:
            return table.column(given, option)
        return None if (found := table.find(usual)) in ignored else found

    named = column(options.id, "--id", "id")
    data = replace(data, ids=None if named is None else as_names(table, named).to_list())
    if labelled:
        split = column(options.split_column, "--split-column", "split")
        roles = None if split is None else _roles(table, split)
        left = [name for name in table.frame.columns if name not in (named, split, graph, *ignored)]
        label = table.column(options.label, "--label") if options.label else _label_column(table, left)
        if label in (split, graph):
            raise InputError(f"--label: found {brief(label)}, which holds the graphs or their split")
        if unused := [name for name in left if name != label]:
            table.note(f"no method reads the other columns: {listed(unused)}.")
        data = replace(with_targets(data, table, label, options), label_column=label, roles=roles)
    return replace(data, notes=data.notes + table.notes)


def _roles(table: Table, name: str) -> np.ndarray | None:
    """Where only the held-out graphs are marked, the rest train."""
    roles = roles_by_column(table, name)
    if (blank := roles == Role.NONE).all():
        return None
    if not (roles == Role.TRAIN).any():
        roles[blank] = Role.TRAIN
    return roles


def _label_column(table: Table, left: list[str]) -> str:
    named = [name for name in map(table.find, ("label", "value")) if name in left]
    if len(found := named or left) != 1:
        choices = (
            f"name one of {listed(left, 30)} with --label" if left else 'give each a "label" or a "value"'
        )
        what = f"{len(found)} possible labels" if found else "no label"
        raise InputError(f"{table.origin}: found {what} for each graph; {choices}")
    return str(found[0])


def with_targets(
    data: Collection, table: Table, name: str, options: GraphOptions, numbered: bool = False
) -> Collection:
    """With `numbered`, the format says that whole numbers are classes, however many."""
    if (options.task or _evident_task(table, name, numbered)) == "classification":
        labels, classes = read_labels(table, name)
        return replace(data, labels=np.where(labels < 0, np.nan, labels), classes=classes)
    hint = "; for classes, pass --task classification"
    values = read_numbers(table, name, options.decimal, hint=hint).values.cast(pl.Float64)
    if values.drop_nulls().n_unique() < 2:
        raise InputError(f"{table.origin}, column {brief(name)}: found under two different values to learn")
    if not options.task and (values == values.floor()).all():
        table.note("read the labels as amounts; if they number classes, pass --task classification.")
    return replace(data, labels=values.to_numpy(writable=True))


def _evident_task(table: Table, name: str, numbered: bool) -> str:
    """Numbers are amounts if they are called "value", some have a fraction, or there are many different."""
    cells = table.frame[name]
    if cells.dtype.is_nested():
        raise table.fault(cells.is_not_null().arg_max() or 0, name, "one class or one number for each graph")
    cells = cells.fill_nan(None).cast(pl.String) if cells.dtype.is_float() else as_names(table, name)
    cells = cells.drop_nulls().unique(maintain_order=True)
    sample = [cell for cell in sample_of(cells) if cell.lower() not in BLANKS]
    unit = unit_of(sample)
    parsed = (
        attempt(parse_number, v, "point", unit) or attempt(parse_number, v, "comma", unit) for v in sample
    )
    numbers = [number for number in parsed if number is not None]
    many = len(set(numbers)) > _MOST_NUMBERED_CLASSES and not numbered
    amounts = many or name == table.find("value") or any(float(number) % 1 for number in numbers)
    return "regression" if amounts and 2 * len(numbers) > len(sample) else "classification"
