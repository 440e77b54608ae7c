"""The label column to classes."""

import numpy as np
import polars as pl

from ...core.encoding.values import BOOLEANS
from ...core.errors import InputError, brief
from .ids import as_names, without_point
from .table import Table, counted, listed

MAX_CLASSES = 1000
_BLANKS = ("n/a", "#n/a", "<na>", "nan", "null", "\\n", "?", "na")


def read_labels(table: Table, name: str) -> tuple[np.ndarray, list[str]]:
    """int32 places in the classes, or -1 for unlabelled; and the classes."""
    names, dtype = as_names(table, name), table.frame[name].dtype
    if isinstance(dtype, pl.Enum):
        classes = table.frame[name].drop_nulls().unique().sort().to_list()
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
    others = [name for name in spellings if name.lower() not in _BLANKS]
    # Beside "EU" and "SA", or "Cl" and "Fe", "NA" is a class.
    codes = all(
        name.isalpha() and len(name) <= 4 and not name.islower() and name.lower() not in BOOLEANS
        for name in others
    )
    blanks = [name for name in spellings if name not in others and not (codes and name.lower() == "na")]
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
