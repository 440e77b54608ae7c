"""From a graph to a finished bundle: train, export, calibrate, measure, report."""

import shutil
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from ..core.bundle import STUDENT
from ..core.errors import InputError
from ..core.manifest import Manifest
from ..core.packing import Contents, run_student, write_bundle
from ..core.predictor import Predictor
from . import ranks
from .calibrate import calibrate
from .export import export_student
from .graph import Graph
from .inputs import Inputs, side_by_side
from .recipe import Fitted, Recipe
from .report import Answers, Report, build_report, compare, summarize, write_report
from .scoring import accuracy_and_f1
from .served import Served
from .split import Split
from .structure import structural_inputs
from .task import Task


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    seed: int
    device: str
    baselines: bool
    ship_held_out_labels: bool
    log: Callable[[str], None] | None

    def say(self, *lines: str) -> None:
        for line in lines if self.log else ():
            self.log(line)  # pyright: ignore[reportOptionalCall]


@dataclass(frozen=True)
class Trained:
    """A published bundle. It stands for its path, as in `Predictor(trained)`."""

    path: Path
    report: Report
    split: Split
    answers: dict[str, Answers]
    """What each model of the report said of the test nodes."""

    def predictor(self, device: str = "auto") -> Predictor:
        return Predictor(self.path, device)

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Trained({str(self.path)!r}: {self.report.verdict})"


def build_bundle(folder: Path, graph: Graph, split: Split, run: Run) -> tuple[Report, dict[str, Answers]]:
    """Fill `folder`. Whatever is measured is measured on a cache that holds the training labels only."""
    data = summarize(graph, split)
    run.say(*data.lines())
    inputs, task, fitted, contents = _learn(folder, graph, split, run)
    manifest, distilled, frozen = _manifest(graph, split, run, fitted), fitted.distilled, contents.frozen
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for file in folder.glob("*.onnx"):
            shutil.copy(file, scratch)
        write_bundle(Path(scratch), manifest, contents)
        served = Served(Path(scratch), graph)
        if run.recipe.calibrates and len(split.calibration):
            served = Served(Path(scratch), graph, calibrate(served, split, graph.labels))
        validated = accuracy_and_f1(served.linked(split.validation).argmax(1), graph.labels[split.validation])
        if run.baselines:
            run.say("Training the report's baselines.")
        answers = compare(served, distilled.teacher, task, inputs, graph, split, run.seed, run.baselines)

    choices = [*inputs.describe(), *fitted.choices]
    report = build_report(folder.parent.name, manifest, data, choices, answers, served, graph, split, inputs)
    write_report(folder, report)
    measured = {
        "calibration": served.calibration,
        "validation_score": float(np.mean(validated)),
        "metrics": {group: figures.overall for group, figures in report.models["served"].items()},
    }
    if inputs.structure is not None and frozen is not None:
        # Once they are measured, hidden nodes may have the place in the graph that they really have.
        frozen[split.hidden, : inputs.structure.shape[1]] = structural_inputs(graph.adjacency)[split.hidden]
        contents = replace(contents, states=None)
    labels = graph.labels if run.ship_held_out_labels else contents.labels
    write_bundle(folder, manifest.model_copy(update=measured), replace(contents, labels=labels))
    return report, answers


def assist(graph: Graph, split: Split, run: Run) -> None:
    """What every process but the first does under torchrun: its share of training, and of the cache."""
    with tempfile.TemporaryDirectory() as folder:
        _learn(Path(folder), graph, split, replace(run, log=None), exports=False)


def _learn(
    folder: Path, graph: Graph, split: Split, run: Run, exports: bool = True
) -> tuple[Inputs, Task, Fitted, Contents]:
    """Train, export to `folder`, and compute the cache: the part that processes share."""
    hidden = np.isin(np.arange(len(graph.labels)), split.hidden)
    inputs, classes = Inputs.of(graph, hidden), len(graph.classes)
    known = graph.adjacency, graph.labels, split.train, split.validation, hidden
    task = Task(inputs.x, *known, run.device, classes, featureless=inputs.structure is not None)
    training_labels = np.full_like(graph.labels, -1)
    training_labels[split.train] = graph.labels[split.train]
    with ranks.joined():
        together = f", in {ranks.count()} processes" if ranks.count() > 1 else ""
        if together and not ranks.all_equal(_checksum(graph, training_labels, run)):
            raise InputError("found processes with different data or options, expected the same in each")
        run.say(*inputs.describe(), f"Training {run.recipe.name} on {run.device}{together}.")
        fitted = run.recipe.fit(task, run.seed, run.log is not None)
        run.say(*fitted.choices, "Exporting to ONNX, and measuring the exported model.")
        if exports:
            export_student(folder, fitted.distilled, graph, inputs)
        student = folder / STUDENT
        student.write_bytes(ranks.firsts_bytes(student.read_bytes() if exports else b""))

        frozen, nodes = side_by_side(inputs.structure, fitted.distilled.frozen), len(graph.labels)
        contents = Contents(graph.ids, graph.x, graph.adjacency, training_labels, frozen, graph.rows)
        states = run_student(student, contents, ranks.span(nodes), torch.get_num_threads())
        own, messages = (ranks.gathered(part, nodes) for part in states)
    return inputs, task, fitted, replace(contents, states=(own, messages))


def _checksum(graph: Graph, labels: np.ndarray, run: Run) -> int:
    checksum = zlib.crc32(repr((run.recipe, run.seed)).encode())
    x = [graph.x] if isinstance(graph.x, np.ndarray) else [graph.x.data, graph.x.indices]
    for array in (labels, graph.adjacency.indices, graph.adjacency.data, *x):
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return checksum


def _manifest(graph: Graph, split: Split, run: Run, fitted: Fitted) -> Manifest:
    counts = np.bincount(graph.labels[split.train], minlength=len(graph.classes))
    libraries = {name: version(name) for name in ("onehop", "torch", "torch-geometric", "onnx")}
    made = {"seed": run.seed, "device": run.device, "split": split.sizes(), "libraries": libraries}
    return Manifest(
        method=run.recipe.name,
        classes=graph.classes,
        features=graph.schema,
        propagation=fitted.propagation,
        directed=graph.directed,
        id_column=graph.id_column,
        label_column=graph.label_column,
        class_shares=(counts / counts.sum()).tolist(),
        provenance=fitted.provenance | made,
        includes=graph.stamp,
    )
