"""`onehop train`."""

import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from . import table_options as table
from .options import MODELS, Device, Models

if TYPE_CHECKING:
    from ..training import Trained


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
    name: Annotated[
        str | None, typer.Option(help="The model's name. Default: the dataset's, or model.")
    ] = None,
    models: Models = MODELS,
    method: Annotated[
        str, typer.Option(help="auto, mlp, glnn, nosmog, adagmlp, dlpmmr or graph-mlp.")
    ] = "auto",
    teacher: Annotated[
        str | None, typer.Option(help="sage, gcn, gat, rrgnn, grand or apart. Default: sage; auto chooses.")
    ] = None,
    adversarial: Annotated[
        float | None,
        typer.Option(min=0, metavar="EPSILON", help="Also train on features nudged this far, such as 0.02."),
    ] = None,
    contrast: Annotated[
        float | None,
        typer.Option(min=0, metavar="WEIGHT", help="Add Graph-MLP's neighbor-contrastive loss, such as 1."),
    ] = None,
    time_budget: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", help="For fitting the networks. Default: 1200 under auto, else none."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="Fixes the split and the training.")] = 0,
    device: Device = "auto",
    baselines: Annotated[bool, typer.Option(help="Compare with a plain MLP and boosted trees.")] = True,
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
    """Train a model on a node table and an edge list, and publish it with its report."""
    from .. import training

    options = {
        "label": label,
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
    settings = {"adversarial": adversarial, "contrast": contrast}
    trained = training.train(
        nodes,
        edges,
        dataset=dataset,
        name=name,
        models=models,
        method=method,
        teacher=teacher,
        settings={key: value for key, value in settings.items() if value is not None},
        time_budget=time_budget,
        seed=seed,
        device=device,
        baselines=baselines,
        log=say,
        **{key: value for key, value in options.items() if value},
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

    from ..training.report import GROUPS, METRICS, PAGE, TITLES, percent

    report = trained.report
    served = report.models["served"]
    metrics = [metric for metric in METRICS if metric in served["all"].overall]
    for pair in zip(metrics[::2], metrics[1::2], strict=True):
        columns = [
            Column(f"{GROUPS[group]}\n{figures.overall['nodes']:,} nodes", justify="right", min_width=11)
            for group, figures in served.items()
        ]
        heading = " / ".join(METRICS[metric] for metric in pair) + ", %"
        grid = Table(heading, *columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for model, groups in report.models.items():
            cells = [
                " / ".join(percent(part.overall.get(key)).rjust(4) for key in pair)
                for part in groups.values()
            ]
            grid.add_row(TITLES[model], *cells, style="bold" if model == "served" else None)
        Console().print(grid)
    say(report.verdict)
    say(f"Published {trained.path}. Its report is {trained.path / PAGE}")
