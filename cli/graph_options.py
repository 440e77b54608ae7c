"""Options that describe a user's whole graphs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..core.errors import InputError

Graphs = Annotated[
    Path | None,
    typer.Option(
        "--graphs", help="Whole graphs: a TU or OGB folder or zip, JSON Lines, or a table of SMILES."
    ),
]
Smiles = Annotated[
    str | None, typer.Option("--smiles", metavar="COLUMN", help="The molecules, if they are not found.")
]
Task = Annotated[
    Literal["classification", "regression"] | None,
    typer.Option("--task", help="For whole graphs. Default: regression if the labels are amounts."),
]


def refuse(what: str, given: Mapping[str, object]) -> None:
    """An option that would do nothing is an error."""
    for option, value in given.items():
        if value is not None:
            raise InputError(f"found --{option}, which does not apply to {what}; leave it out")
