"""`onehop train`."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import table_options as table
from .graph_options import Graphs, Smiles, Task
from .options import MODELS, Device, Models

if TYPE_CHECKING:
    from ..training import Trained
    from ..training.graphs.report import GraphReport
    from ..training.report import Report

Tables = Iterator[tuple[str, list[str], dict[str, list[str]]]]
"""Each one's heading, the titles of its columns, and its rows by name."""


def train(
    nodes: table.Nodes = None,
    edges: table.Edges = None,
    label: table.Label = None,
    dataset: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="Not tables but an .npz file, cora, citeseer, pubmed, amazon-computers or amazon-photo.",
        ),
    ] = None,
    graphs: Graphs = None,
    name: Annotated[
        str | None, typer.Option(help="The model's name. Default: the dataset's, or model.")
    ] = None,
    models: Models = MODELS,
    method: Annotated[
        str,
        typer.Option(
            help="auto, mlp, glnn, nosmog, adagmlp, dlpmmr or graph-mlp. With --graphs: auto, student, "
            "mlp, gcn, gin, diffpool, vib-gsl, nib-hgsl, non-iid-gcn or non-iid-diffpool."
        ),
    ] = "auto",
    teacher: Annotated[
        str | None,
        typer.Option(
            help="sage, gcn, gat, rrgnn, grand or apart. Default: sage; auto chooses. "
            "With --graphs: any other method, to teach student or auto."
        ),
    ] = None,
    adversarial: Annotated[
        float | None,
        typer.Option(min=0, metavar="EPSILON", help="Also train on features nudged this far, such as 0.02."),
    ] = None,
    contrast: Annotated[
        float | None,
        typer.Option(min=0, metavar="WEIGHT", help="Add Graph-MLP's neighbor-contrastive loss, such as 1."),
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(help="For nib-hgsl and vib-gsl: gcn, gat, gin or egc.")
    ] = None,
    time_budget: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", help="For fitting the networks. Default: 1200 under auto, else none."
        ),
    ] = None,
    batches: Annotated[
        bool | None,
        typer.Option(help="Train auto in mini-batches. Default: on a large graph, and under torchrun."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Fixes the split and the training.")] = 0,
    device: Device = "auto",
    baselines: Annotated[
        bool, typer.Option(help="Compare with a plain MLP and, for nodes, boosted trees.")
    ] = True,
    task: Task = None,
    smiles: Smiles = None,
    scaffolds: Annotated[bool, typer.Option(help="Hold out whole scaffolds when splitting SMILES.")] = True,
    id: table.Id = None,
    source: table.Source = None,
    target: table.Target = None,
    weight: table.Weight = None,
    directed: table.Directed = False,
    ignore: table.Ignore = None,
    kinds: table.Kinds = None,
    split_column: table.SplitColumn = None,
    split_by_time: table.SplitByTime = None,
    date_order: table.DateOrder = None,
    decimal: table.DecimalMark = None,
    encoding: table.Encoding = "utf-8",
) -> None:
    """Train a model on a node table and an edge list, or on whole graphs, and publish it with its report."""
    from .. import training

    options: dict[str, Any] = {
        "label": label,
        "task": task,
        "smiles": smiles,
        "id": id,
        "source": source,
        "target": target,
        "weight": weight,
        "directed": directed,
        "ignore": ignore,
        "kinds": table.parse_kinds(kinds),
        "split_column": split_column,
        "split_by_time": split_by_time,
        "date_order": date_order,
        "decimal": decimal,
        "encoding": None if encoding == "utf-8" else encoding,
    }
    settings = {"adversarial": adversarial, "contrast": contrast, "backbone": backbone}
    given = {key: value for key, value in options.items() if value}
    if not scaffolds:
        given["scaffolds"] = False
    trained = training.train(
        nodes,
        edges,
        dataset=dataset,
        graphs=graphs,
        name=name,
        models=models,
        method=method,
        teacher=teacher,
        settings={key: value for key, value in settings.items() if value is not None},
        time_budget=time_budget,
        batches=batches,
        seed=seed,
        device=device,
        baselines=baselines,
        log=say,
        **given,
    )
    print_result(trained)
    say("Serve it with: onehop serve" + ("" if models == MODELS else f" --models {shlex.quote(str(models))}"))


def say(line: str) -> None:
    """Print a line that may hold users' text, which must not steer the terminal."""
    print("".join(char if char.isprintable() else repr(char)[1:-1] for char in line), flush=True)


def print_result(trained: "Trained") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    from ..training.graphs.report import GraphReport
    from ..training.report import PAGE

    report = trained.report
    for heading, titles, rows in (
        _graph_tables(report) if isinstance(report, GraphReport) else _node_tables(report)
    ):
        columns = [Column(title, justify="right", min_width=11) for title in titles]
        grid = Table(heading, *columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for model, cells in rows.items():
            grid.add_row(model, *cells, style="bold" if model == "Served" else None)
        Console().print(grid)
    say(report.verdict)
    say(f"Published {trained.path}. Its report is {trained.path / PAGE}")


def _node_tables(report: "Report") -> Tables:
    from ..training.report import GROUPS, METRICS, TITLES, percent

    served = report.models["served"]
    metrics = [metric for metric in METRICS if metric in served["all"].overall]
    titles = [f"{GROUPS[group]}\n{figures.overall['nodes']:,} nodes" for group, figures in served.items()]
    for pair in zip(metrics[::2], metrics[1::2], strict=True):
        rows = {
            TITLES[model]: [
                " / ".join(percent(part.overall.get(key)).rjust(4) for key in pair)
                for part in groups.values()
            ]
            for model, groups in report.models.items()
        }
        yield " / ".join(METRICS[metric] for metric in pair) + ", %", titles, rows


def _graph_tables(report: "GraphReport") -> Tables:
    from ..training.graphs.report import TITLES, shown

    rows = {
        TITLES[model]: [shown(groups["all"].get(metric), metric) for metric in report.metrics]
        for model, groups in report.models.items()
    }
    heading = f"{report.models['served']['all']['graphs']:,} test graphs" + ", %" * bool(report.by_class)
    yield heading, list(report.metrics.values()), rows
