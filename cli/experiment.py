"""`onehop experiment`."""

from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import InputError
from . import table_options as table
from .graph_options import Graphs, Smiles, Task, refuse
from .options import Device
from .train import say


def experiment(
    name: Annotated[str | None, typer.Argument(help="Leave it out to list the experiments.")] = None,
    dataset: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FILE", help="A benchmark or a file of one. Repeatable. Default: its own."),
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, help="How many seeds, each with its own split or fold.")
    ] = None,
    row: Annotated[list[str] | None, typer.Option(help="Measure only this table row. Repeatable.")] = None,
    out: Annotated[Path, typer.Option(help="Results go to OUT/NAME, and are resumed from there.")] = Path(
        "results"
    ),
    device: Device = "auto",
    graphs: Graphs = None,
    task: Task = None,
    smiles: Smiles = None,
    nodes: table.Nodes = None,
    edges: table.Edges = None,
    label: table.Label = None,
    id: table.Id = None,
    source: table.Source = None,
    target: table.Target = None,
    weight: table.Weight = None,
    directed: table.Directed = False,
    ignore: table.Ignore = None,
    kinds: table.Kinds = None,
    split_column: table.SplitColumn = None,
    date_order: table.DateOrder = None,
    decimal: table.DecimalMark = None,
    encoding: table.Encoding = "utf-8",
) -> None:
    """Reproduce a published table or figure, on the benchmarks or on your own graph."""
    from ..core.extras import require
    from ..training.experiments.catalog import SUMMARIES

    if name is None:
        for key, summary in SUMMARIES.items():
            say(f"{key:<22}{summary}")
        return
    require("train")
    from ..training.api import training_device
    from ..training.distill import look_up
    from ..training.experiments.graphs.subjects import graph_subject
    from ..training.experiments.runner import EXPERIMENTS, run_experiment, subject_of
    from ..training.graphs.reading import GraphOptions
    from ..training.tables import TableOptions, read_tables

    chosen, used = look_up("experiment", name, EXPERIMENTS), training_device(device)
    if chosen.task != "node-classification":
        of_edges = {"edges": edges, "source": source, "target": target, "weight": weight}
        of_nodes = {"nodes": nodes, "kind": kinds, "date-order": date_order}
        refuse("whole graphs", of_nodes | of_edges | {"directed": directed or None})
        reading = GraphOptions(label, task, smiles, id, ignore or (), split_column, decimal, encoding)
        names = [*(dataset or []), *([str(graphs)] if graphs else [])] or chosen.datasets
        if graphs is None and not any(Path(each).exists() for each in names):
            of_files = {"label": label, "task": task, "smiles": smiles, "id": id, "ignore": ignore}
            refuse("a benchmark", of_files | {"split-column": split_column, "decimal": decimal})
        _show(
            run_experiment(
                chosen,
                [graph_subject(each, reading) for each in names],
                out / name,
                seeds,
                row or (),
                used,
                say,
            )
        )
        return
    refuse("an experiment on nodes", {"graphs": graphs, "task": task, "smiles": smiles})
    subjects = [
        subject_of(each, directed=directed)
        for each in dataset or ([] if nodes or edges or label else chosen.datasets)
    ]
    if nodes or edges or label:
        if nodes is None or edges is None or label is None:
            raise InputError("expected --nodes, --edges and --label together")
        options = TableOptions(
            label=label,
            id=id,
            source=source,
            target=target,
            weight=weight,
            directed=directed,
            ignore=ignore or [],
            kinds=table.parse_kinds(kinds),
            split_column=split_column,
            date_order=date_order,
            decimal=decimal,
            encoding=encoding,
        )
        subjects.append(subject_of(str(nodes), read_tables(nodes, edges, options)))
    _show(run_experiment(chosen, subjects, out / name, seeds, row or (), used, say))


def _show(summary: Path) -> None:
    for line in summary.read_text("utf-8").splitlines():
        if not line.startswith("!["):
            say(line)
    say(f"These tables, their plots and each seed's results are in {summary.parent}")
