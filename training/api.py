"""`onehop.training.train`: checks its options, reads the data, and runs the pipeline."""

import re
from collections.abc import Callable, Mapping
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from ..core.cpus import usable_cpus
from ..core.errors import DeviceError, InputError, brief
from ..core.repository import publish, staging
from ..core.runtime import onnxruntime
from . import ranks
from .datasets import from_pyg, load_dataset
from .distill import look_up
from .graph import Graph
from .graphs.pipeline import GraphRun
from .graphs.reading import GraphOptions, read_graphs
from .graphs.recipe import make_recipe
from .pipeline import Run, Trained, assist, build_bundle
from .recipe import AUTO, Recipe
from .split import Split, make_split
from .tables import Source, TableOptions, read_tables


def train(
    nodes: Source = None,
    edges: Source = None,
    *,
    dataset: Any = None,
    graphs: Any = None,
    name: str | None = None,
    models: str | PathLike[str] = "models",
    method: str = AUTO,
    teacher: str | None = None,
    settings: Mapping[str, Any] | None = None,
    time_budget: float | None = None,
    batches: bool | None = None,
    seed: int = 0,
    device: str = "auto",
    split: Split | None = None,
    baselines: bool = True,
    ship_held_out_labels: bool = True,
    log: Callable[[str], None] | None = None,
    **table_options: Any,
) -> Trained:
    """Train a model and publish it as the next version of `models/name`.

        train("nodes.csv", "edges.csv", label="category", name="shop").predictor().predict({"id": "p17"})

    nodes, edges: files or data frames. `table_options` are the fields of `TableOptions`; `label` is needed.
    dataset: in their place, a benchmark's name, an npz file, a PyG `Data` or a `Graph`. It may come first.
    graphs: in their place, to predict for whole graphs: a TU or OGB folder or zip, JSON Lines, a table of
        SMILES, or a list of request bodies or PyG `Data`. `table_options` are then the fields of
        `GraphOptions`, and `scaffolds=False` splits molecules at random.
    name: by default the dataset's, or "model".
    settings: changes to the method's own, such as `{"width": 256}`.
    time_budget: seconds for fitting the networks. By default 1,200 under `auto`, and otherwise no limit.
    batches: whether `auto` trains in mini-batches. By default it does on a large graph, and under torchrun.
    split: row numbers, in place of the stratified split.
    baselines: False leaves the plain MLP and the boosted trees out of the report.
    ship_held_out_labels: False publishes only the training labels, to test the bundle from outside.
    log: gets a line at each step, such as `print`. With one, a terminal also shows progress bars.

    Under torchrun only the first process publishes and returns. The others exit once their share is done.
    """
    if not isinstance(seed, int) or not 0 <= seed < 2**31:
        raise InputError(f"seed: found {brief(seed)}, expected a whole number from 0 to {2**31 - 1}")
    if graphs is not None:
        given = {"nodes": nodes, "edges": edges, "dataset": dataset, "batches": batches}
        scaffolds = table_options.pop("scaffolds", True)
        options = _graph_options(table_options | {k: v for k, v in given.items() if v is not None})
        plan = make_recipe(method, teacher, settings or {}, time_budget)
        whole = GraphRun(plan, seed, training_device(device), baselines, scaffolds, log)
        _prepare_libraries()
        with staging(Path(models), _default_name(graphs) if name is None else name) as folder:
            return whole.publish(folder, read_graphs(graphs, options), split)
    if dataset is None and edges is None and "label" not in table_options:
        nodes, dataset = None, nodes
    read = _reader(nodes, edges, dataset, table_options)
    recipe = Recipe.of(method, teacher, settings or {}, time_budget, batches)
    run = Run(recipe, seed, training_device(device), baselines, ship_held_out_labels, log)
    _prepare_libraries()

    def prepared() -> tuple[Graph, Split]:
        graph = read()
        if len(graph.classes) < 2:
            raise InputError(f"labels: found the classes {brief(graph.classes)}, expected at least two")
        parts = split or make_split(graph, seed, recipe.calibrates)
        parts.check(graph.labels)
        return graph, parts

    if ranks.follows():
        assist(*prepared(), run)
        raise SystemExit(0)
    with staging(Path(models), _default_name(dataset) if name is None else name) as folder:
        graph, split = prepared()
        report, answers = build_bundle(folder, graph, split, run)
        return Trained(publish(folder), report, split, answers)


def _prepare_libraries() -> None:
    onnxruntime()  # A missing one is reported now, not after training.
    torch.set_num_threads(min(torch.get_num_threads(), usable_cpus()))


def _graph_options(given: dict[str, Any]) -> GraphOptions:
    if ranks.launched():
        raise InputError("graphs: found several processes, and whole graphs train in one; leave out torchrun")
    for key in given:
        look_up("an option for whole graphs", key, {field.name: field for field in fields(GraphOptions)})
    return GraphOptions(**given)


def _reader(nodes: Source, edges: Source, dataset: Any, options: dict[str, Any]) -> Callable[[], Graph]:
    for key in options:
        look_up("a table option", key, {field.name: field for field in fields(TableOptions)})
    if dataset is None:
        given = {"nodes": nodes, "edges": edges, "label": options.get("label")}
        if missing := [key for key, value in given.items() if value is None]:
            raise InputError(
                f"expected nodes, edges and label, or a dataset, or graphs; found no {' or '.join(missing)}"
            )
        return lambda: read_tables(nodes, edges, TableOptions(**options))
    directed = options.pop("directed", False)
    if nodes is not None or edges is not None or options:
        extra = next(iter(options), "a table")
        raise InputError(f"found both a dataset and {extra}, expected a dataset alone, or nodes and edges")
    if isinstance(dataset, Graph):
        return lambda: dataset
    if isinstance(dataset, str | PathLike):
        return lambda: load_dataset(Path(dataset), directed)
    return lambda: from_pyg(dataset, directed)


def _default_name(dataset: Any) -> str:
    stem = Path(dataset).stem if isinstance(dataset, str | PathLike) else ""
    return "-".join(re.findall(r"[A-Za-z0-9]+", stem))[:100] or "model"


def training_device(device: str) -> str:
    available = torch.cuda.is_available()
    chosen = look_up("device", device, {"auto": "cuda" if available else "cpu", "cpu": "cpu", "cuda": "cuda"})
    if chosen == "cuda" and not available:
        cause = (
            "finds no GPU; check nvidia-smi" if torch.version.cuda else "is a CPU build; install a CUDA one"
        )
        raise DeviceError(f"CUDA does not work: torch {torch.__version__} {cause}, or use --device cpu")
    return chosen
