"""`onehop export`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ..core.extras import require
from .options import MODELS, STATE, Models, State
from .table_options import Version
from .train import say


def export(
    out: Annotated[Path, typer.Option(help="A new or empty folder for the two tables.")],
    name: Annotated[
        str | None, typer.Option("--name", "--model", help="Needed only when there are several models.")
    ] = None,
    version: Version = None,
    models: Models = MODELS,
    state: State = STATE,
) -> None:
    """Write the current graph, live writes included, as tables to retrain from."""
    require("tables")
    from ..service.address import locate
    from ..service.state import open_current
    from ..training.tables.export import check_folder, export_tables

    check_folder(out)
    predictor = open_current(models, state, name, version, "cpu", exporting=True)
    options = [*export_tables(predictor, out), "--name", predictor.name]
    if predictor.manifest.method != "auto":
        options += ["--method", predictor.manifest.method]
    if models != MODELS:
        options += ["--models", str(models)]
    graph, written = predictor.graph, predictor.stamp.graph_version if predictor.stamp else 0
    say(f"Wrote {graph.num_nodes:,} nodes and {graph.num_edges:,} edges, as of graph version {written}.")
    if not written:
        say(f"There are no live writes in {locate(state)}. If a server has taken some, give its --state.")
    say("Train the next version with:")
    say(f"onehop train {shlex.join(options)}")
