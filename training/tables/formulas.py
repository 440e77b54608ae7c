"""Text in a CSV file that a spreadsheet would run, made inert in a way that can be undone."""

import polars as pl

_RUNS = r"'*(?:\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])"
_NUMBER = r"^[-+]?[0-9]+(\.[0-9]+)?$"


def escaped(cells: pl.Series) -> pl.Series:
    """With an apostrophe before "=SUM(A1)", and so one more before "'=SUM(A1)". "-1" is harmless."""
    risky = cells.str.contains(f"^{_RUNS}") & ~cells.str.contains(_NUMBER)
    return ("'" + cells).zip_with(risky, cells).alias(cells.name)


def unescaped(cells: pl.Series) -> pl.Series:
    return cells.str.replace(f"^'({_RUNS})", "${1}") if cells.str.starts_with("'").any() else cells
