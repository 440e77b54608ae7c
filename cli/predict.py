"""`onehop predict`."""

from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import InputError
from ..core.extras import require
from . import table_options as table
from .graph_options import Graphs, Smiles, refuse
from .options import MODELS, STATE, Device, Models, State
from .train import say


def predict(
    out: Annotated[Path, typer.Option(help="The file to write: NAME.csv or NAME.parquet.")],
    nodes: Annotated[Path | None, typer.Option(help="The nodes to score: ids, features or both.")] = None,
    graphs: Graphs = None,
    edges: Annotated[
        Path | None, typer.Option(help="Their neighbors. A node with none here keeps its stored ones.")
    ] = None,
    model: Annotated[
        str | None, typer.Option("--model", "--name", help="Needed only when there are several.")
    ] = None,
    version: table.Version = None,
    top_k: Annotated[int | None, typer.Option(help="List only the likeliest classes.")] = None,
    gamma: Annotated[float | None, typer.Option(help="The node's own share of the blend.")] = None,
    coverage: Annotated[float | None, typer.Option(help="Add a prediction set, as in 0.9.")] = None,
    chunk_size: Annotated[int, typer.Option(min=1, help="Rows scored at once.")] = 4096,
    escape: Annotated[
        bool, typer.Option(help="In CSV, put ' before text that a spreadsheet would run.")
    ] = True,
    models: Models = MODELS,
    state: State = STATE,
    device: Device = "auto",
    smiles: Smiles = None,
    id: table.Id = None,
    source: table.Source = None,
    target: table.Target = None,
    weight: table.Weight = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column to leave out. Repeatable.")
    ] = None,
    date_order: table.DateOrder = None,
    decimal: table.DecimalMark = None,
    encoding: table.Encoding = "utf-8",
) -> None:
    """Score nodes, known or new, or whole graphs offline, with the answers that the server would give."""
    require("tables")
    from ..service.state import open_current
    from ..training.graphs.predictions import predict_graphs
    from ..training.graphs.reading import GraphOptions
    from ..training.tables import TableOptions
    from ..training.tables.predictions import predict_table
    from ..training.tables.writing import check_destination

    check_destination(out, [nodes, edges, graphs])
    predictor = open_current(models, state, model, version, device)
    if graphs is not None:
        given = {"nodes": nodes, "edges": edges, "gamma": gamma, "coverage": coverage, "weight": weight}
        refuse(
            "scoring whole graphs",
            given | {"source": source, "target": target, "date-order": date_order, "decimal": decimal},
        )
        reading = GraphOptions(smiles=smiles, id=id, ignore=ignore or (), encoding=encoding)
        for note in predict_graphs(predictor, graphs, out, reading, top_k, chunk_size, escape):
            say(note)
        return
    if nodes is None or predictor.whole_graphs:
        expected = "--graphs" if predictor.whole_graphs else "--nodes"
        raise InputError(f"found no {expected}, which {predictor.name} needs: what it is to score")
    refuse("nodes", {"smiles": smiles})
    options = TableOptions(
        predictor.manifest.label_column,
        id=id,
        source=source,
        target=target,
        weight=weight,
        ignore=ignore or (),
        date_order=date_order,
        decimal=decimal,
        encoding=encoding,
    )
    request = {"top_k": top_k, "gamma": gamma, "coverage": coverage}
    for note in predict_table(
        predictor, nodes, out, edges, request=request, options=options, chunk=chunk_size, escape=escape
    ):
        say(note)
