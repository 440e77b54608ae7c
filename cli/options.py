"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

MODELS = Path("models")
STATE = Path("state")

Models = Annotated[Path, typer.Option(envvar="ONEHOP_MODELS", help="The model repository.")]
State = Annotated[Path, typer.Option(envvar="ONEHOP_STATE", help="The folder that holds live writes.")]
Device = Annotated[
    Literal["auto", "cpu", "cuda"],
    typer.Option(envvar="ONEHOP_DEVICE", help="auto takes the GPU when one works."),
]
