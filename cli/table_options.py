"""Options that describe a user's tables. Each is named after its field of `TableOptions`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ..core.errors import InputError, brief


def _column(name: str, help: str) -> typer.models.OptionInfo:
    return typer.Option(name, metavar="COLUMN", help=help)


Nodes = Annotated[
    Path | None, typer.Option("--nodes", help="The node table: CSV or the like, Parquet or JSON Lines.")
]
Edges = Annotated[Path | None, typer.Option("--edges", help="The edge list, with or without a header.")]
Label = Annotated[str | None, _column("--label", "What to predict; a blank means unlabelled.")]
Id = Annotated[str | None, _column("--id", "The node ids, if they are not found.")]
Source = Annotated[str | None, _column("--source", "Where each edge starts, if it is not found.")]
Target = Annotated[str | None, _column("--target", "Where each edge ends, if it is not found.")]
Weight = Annotated[
    str | None,
    _column("--weight", "Each edge's weight. Default: a column named weight; none for no weights."),
]
Directed = Annotated[bool, typer.Option("--directed", help="An edge's source informs its target only.")]
Ignore = Annotated[list[str] | None, _column("--ignore", "A column not to learn from. Repeatable.")]
Kinds = Annotated[
    list[str] | None,
    typer.Option(
        "--kind",
        metavar="COLUMN=KIND",
        help="Read a column as number, boolean, category, date, text or vector. Repeatable.",
    ),
]
SplitColumn = Annotated[str | None, _column("--split-column", "Holds train, validation or test.")]
SplitByTime = Annotated[
    str | None, _column("--split-by-time", "Train on the oldest nodes and test on the newest.")
]
DateOrder = Annotated[
    Literal["dmy", "mdy"] | None, typer.Option("--date-order", help="How to read a date like 01/02/2024.")
]
DecimalMark = Annotated[
    Literal["point", "comma"] | None, typer.Option("--decimal", help="How to read a number like 1,234.")
]
Encoding = Annotated[str, typer.Option("--encoding", help="The text encoding of the tables.")]
Version = Annotated[int | None, typer.Option(min=1, help="Default: the one that a server would use.")]


def parse_kinds(pairs: list[str] | None) -> dict[str, str]:
    """The values of --kind, as `TableOptions.kinds`."""
    kinds = {}
    for pair in pairs or []:
        column, _, kind = pair.rpartition("=")
        if not column:
            raise InputError(f"--kind: found {brief(pair)}, expected COLUMN=KIND, as in zip=category")
        kinds[column] = kind
    return kinds
