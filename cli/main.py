"""The command's entry point. Each command imports its heavy dependencies only when it runs."""

import sys

import typer

from ..core.errors import OneHopError
from .loadtest import loadtest
from .train import train

app = typer.Typer(
    help="GNN accuracy at MLP latency.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(train)
app.command()(loadtest)


def main() -> None:
    try:
        app()
    except (OneHopError, OSError) as error:
        sys.exit(f"error: {error}")
