"""The label column to classes."""

import numpy as np
import polars as pl

from ...core.encoding.values import MISSING
from ...core.errors import InputError, brief
from .cells import na_is_a_code
from .ids import as_names, without_point
from .table import Table, counted, listed

MAX_CLASSES = 1000


def read_labels(table: Table, name: str) -> tuple[np.ndarray, list[str]]:
    """int32 places in the classes, or -1 for unlabelled; and the classes."""
    names, dtype = as_names(table, name), table.frame[name].dtype
    names = names.set(names.str.strip_chars().eq_missing(""), None)
    if isinstance(dtype, pl.Enum):
        classes = table.frame[name].filter(names.is_not_null()).unique().sort().to_list()
    else:
        _check_count(table, name, names, 2 * MAX_CLASSES)
        names = _one_spelling(table, names) if table.separator else names
        classes = names.drop_nulls().unique().sort().to_list()
    _check_count(table, name, names, MAX_CLASSES)
    if len(present := names.drop_nulls().unique().to_list()) < 2:
        found = f"only the class {listed(present)}" if present else "no labels"
        raise InputError(f"{table.origin}, column {brief(name)}: found {found}, expected two classes or more")
    return names.cast(pl.Enum(classes)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy(
        writable=True
    ), classes


def _check_count(table: Table, name: str, names: pl.Series, limit: int) -> None:
    filled = names.drop_nulls()
    distinct = filled.n_unique()
    if distinct > limit or distinct > max(20, len(filled) / 2):
        raise InputError(
            f"{table.origin}, column {brief(name)}: found {distinct:,} different labels on "
            f"{counted(len(filled), 'row')}, such as {listed(filled.head(3).to_list())}; expected at most "
            f"{MAX_CLASSES:,} classes that rows share. To predict a quantity, group it into ranges first"
        )


def _one_spelling(table: Table, names: pl.Series) -> pl.Series:
    """Typed text has "Toys" beside "toys", "1.0" beside "1", and words for a blank."""
    counts = names.drop_nulls().alias("name").value_counts().sort("count", "name", descending=True)
    spellings = counts["name"].to_list()
    missing = MISSING if na_is_a_code(spellings) else MISSING | {"na"}
    blanks = [name for name in spellings if name.lower() in missing]
    plain = without_point(counts["name"].str.normalize("NFC"))
    whole = plain.cast(pl.Int64, strict=False).null_count() <= len(blanks)
    chosen: dict[str, str] = {}
    mapping: dict[str, str | None] = dict.fromkeys(blanks)
    for spelling, name in zip(
        spellings, plain if whole else counts["name"].str.normalize("NFC"), strict=True
    ):
        if spelling not in blanks:
            # Single letters may well be classes by their case.
            key = " ".join(name.casefold().split()) if len(name) > 1 else name
            mapping[spelling] = chosen.setdefault(key, name)
            if mapping[spelling] != name:
                table.note(f"read the label {brief(spelling)} as {brief(mapping[spelling])}.")
    if blanks:
        table.note(f"read the label {listed(blanks)} as unlabelled.")
    return names.replace_strict(mapping, default=None, return_dtype=pl.String) if mapping else names
