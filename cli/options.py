"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ..core.errors import InputError
from ..service.address import PASSWORD_VARIABLE, holds_password

MODELS = Path("models")
STATE = "state"


def _check_state(context: typer.Context, state: str) -> str:
    source = context.get_parameter_source("state")
    if holds_password(state) and source and source.name == "COMMANDLINE":
        raise InputError(
            "--state: found a password, which anyone on this machine could read from the list of processes. "
            f"Put it in {PASSWORD_VARIABLE}, or the whole URL in ONEHOP_STATE."
        )
    return state


Models = Annotated[Path, typer.Option(envvar="ONEHOP_MODELS", help="The model repository.")]
State = Annotated[
    str,
    typer.Option(
        envvar="ONEHOP_STATE",
        metavar="FOLDER|URL",
        callback=_check_state,
        help="Where live writes are kept: a folder, or redis://HOST:PORT for replicas to share.",
    ),
]
Device = Annotated[
    Literal["auto", "cpu", "cuda"],
    typer.Option(envvar="ONEHOP_DEVICE", help="auto takes the GPU when one works."),
]
