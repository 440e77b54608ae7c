"""A table that knows where each of its rows came from."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from ...core.encoding import FeatureSchema
from ...core.errors import InputError, brief

SCHEMA_KEY = "onehop.schema"
"""The Parquet metadata in which an export keeps its model's schema."""


def name_key(name: str) -> str:
    """Equal for "Page Type", "page_type" and "pageType"."""
    return re.sub(r"[\s_#-]+", "", unicodedata.normalize("NFKC", name).casefold())


def is_position(name: str) -> bool:
    return re.fullmatch(r"-?[1-9][0-9]{0,5}", name) is not None


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(values: list[str], limit: int = 8) -> str:
    more = f" and {len(values) - limit:,} more" if len(values) > limit else ""
    return ", ".join(map(brief, values[:limit])) + more


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    origin: str
    lines: np.ndarray | None = None
    """Each row's line in a text file."""
    headed: bool = True
    """If not, the columns are called "1", "2" and so on, and the first row may yet prove a header."""
    separator: str | None = None
    """Set for delimited text, where every cell is a string, trimmed, or null."""
    fitted: FeatureSchema | None = None
    """The schema of the model that these rows belong to, if that is known."""
    empty_line: int | None = None
    """The first row of nothing but blanks that was dropped from between other rows."""
    notes: list[str] = field(default_factory=list)
    skipped: int = 0
    """How many rows come before these, in a file that is read in pieces and has no lines."""

    def __post_init__(self) -> None:
        # Polars takes such a name for a pattern, wherever it meets it.
        if patterns := [name for name in self.frame.columns if name[:1] + name[-1:] == "^$"]:
            raise InputError(f"{self.origin}: found the column {listed(patterns)}; rename it without the ^")

    def __len__(self) -> int:
        return self.frame.height

    def place(self, row: int) -> str:
        return f"row {self.skipped + row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def fault(self, row: int, column: str, expected: object) -> InputError:
        value = self.frame[column].slice(row, 1).to_list()[0]
        found = "a blank" if value is None else brief(value)
        return InputError(
            f"{self.origin}, {self.place(row)}, column {brief(column)}: found {found}, expected {expected}"
        )

    def note(self, text: str) -> None:
        self.notes.append(f"{self.origin}: {text}")

    def find(self, name: str) -> str | None:
        """The column of this name, in any case and spacing."""
        names = self.frame.columns
        if name in names:
            return name
        alike = [other for other in names if name_key(other) == name_key(name)]
        return alike[0] if len(alike) == 1 else None

    def column(self, name: str, option: str) -> str:
        """The column that a user means by a name or a position."""
        names = self.frame.columns
        if is_position(name) and name not in names and abs(int(name)) <= len(names):
            return names[int(name) - (int(name) > 0)]
        if (found := self.find(name)) is None:
            raise InputError(
                f"{option}: found {brief(name)}, expected a column of {self.origin}: {listed(names, 30)}. "
                "In a file with no header, give the position: 1 is the first column and -1 the last"
            )
        return found

    def where(self, keep: np.ndarray) -> Self:
        lines = None if self.lines is None else self.lines[keep]
        return replace(self, frame=self.frame.filter(keep), lines=lines)

    def with_header(self) -> Self:
        """The first row becomes the names. A nameless column keeps its position, or goes if it is empty."""
        if self.headed:
            return self
        body, names = self.frame.slice(1), {}
        for position, name in zip(self.frame.columns, self.frame.row(0), strict=True):
            if name is None and body[position].null_count() == body.height:
                continue
            name = f"Unnamed: {int(position) - 1}" if name is None else name
            if name in names:
                expected = (
                    f"a name other than column {names[name]}'s; with no header, give --label a position"
                )
                raise self.fault(0, position, expected)
            names[name] = position
        frame = pl.DataFrame({name: body[position] for name, position in names.items()})
        table = replace(self, frame=frame, lines=None if self.lines is None else self.lines[1:], headed=True)
        header = self.frame.row(0)
        again = body.select(pl.all_horizontal(map(pl.Expr.eq_missing, map(pl.col, body.columns), header)))
        if body.width > 1 and (rows := again.to_series().to_numpy()).any():
            repeats, first = counted(int(rows.sum()), "repeat"), table.place(int(rows.argmax()))
            table.note(f"skipped {repeats} of the header, the first on {first}.")
            return table.where(~rows)
        return table
