"""The command's entry point. Each command imports its heavy dependencies only when it runs."""

import sys

import typer

from ..core.errors import OneHopError
from .demo import demo
from .doctor import doctor
from .experiment import experiment
from .export import export
from .loadtest import loadtest
from .models import models, pin, promote, rollback, unpin
from .predict import predict
from .serve import serve
from .train import train

app = typer.Typer(
    help="GNN accuracy at MLP latency.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(train)
app.command()(predict)
app.command()(export)
app.command()(serve)
app.command()(loadtest)
app.command()(experiment)
app.command()(doctor)
for command in (models, promote, rollback, pin, unpin):
    app.command()(command)


def main() -> None:
    try:
        app()
    except (OneHopError, OSError) as error:
        sys.exit(f"error: {error}")
