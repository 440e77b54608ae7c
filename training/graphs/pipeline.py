"""From a set of graphs to a published bundle: train, export, measure, report."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ...core.bundle import STUDENT
from ...core.encoding import FeatureSchema
from ...core.errors import InputError
from ...core.graphs.whole import WholeGraph
from ...core.manifest import Manifest
from ...core.packing import write_graph_bundle
from ...core.predictor import Predictor
from ...core.repository import publish
from ..pipeline import Trained
from ..report import write_report
from ..split import Split
from .collection import Collection
from .export import export_model
from .methods import METHODS
from .methods.auto import Auto, Outcome, Taught
from .report import GROUPS, TITLES, GraphReport, build_report, describe, shown
from .scoring import figures_of
from .splits import check_split, make_split
from .task import GraphTask

_SAMPLES, _SAMPLE_NUMBERS = 200, 500_000


@dataclass(frozen=True, repr=False)
class TrainedOnGraphs(Trained):
    report: GraphReport  # pyright: ignore[reportIncompatibleVariableOverride]
    answers: dict[str, np.ndarray]  # pyright: ignore[reportIncompatibleVariableOverride]


@dataclass(frozen=True)
class GraphRun:
    recipe: Auto | Taught
    seed: int
    device: str
    baselines: bool
    scaffolds: bool
    log: Callable[[str], None] | None

    @property
    def method(self) -> str:
        return "auto" if isinstance(self.recipe, Auto) else self.recipe.method.name

    def publish(self, folder: Path, data: Collection, split: Split | None) -> TrainedOnGraphs:
        """Fill the staging `folder`, and make it the model's next version."""
        say, progress = self.log or (lambda line: None), self.log is not None
        if len(data.classes) == 1 or not len(data.labelled):
            raise InputError("labels: found under two different ones, expected something to learn")
        split, how = (split, "as given") if split else make_split(data, self.seed, self.scaffolds)
        check_split(split, data)
        lines = describe(data, split, how)
        task = GraphTask(data, split.train, split.validation, self.device)
        if task.schema.degrees or task.schema.degree:
            lines.append("No node feature varies, so every model, the structure-blind one too, gets degrees.")
        for line in [*lines, f"Training {self.method} on {self.device}."]:
            say(line)
        outcome = self.recipe.fit(task, self.seed, progress)
        for line in [*outcome.choices, "Exporting to ONNX, and measuring the exported model."]:
            say(line)
        export_model(outcome.served, folder / STUDENT)

        manifest, samples = self._manifest(task, split, outcome), _samples(data, split.train)
        write_graph_bundle(folder, manifest, samples)
        score = Predictor(folder, "cpu").score_graphs
        validated, served = (
            score([data.graphs[row] for row in rows]) for rows in (split.validation, split.test)
        )
        constant = np.tile(manifest.class_shares or task.center, (len(served), 1))
        answers = {"majority" if data.classes else "mean": constant}
        if self.baselines and self.method != "mlp":
            answers["mlp"] = METHODS["mlp"].fit(task, self.seed, progress=progress).answers(split.test)
        if outcome.teacher:
            answers["teacher"] = outcome.teacher.answers(split.test)
        answers["served"], teacher = served, manifest.provenance.get("teacher")

        report = build_report(
            folder.parent.name, self.method, teacher, data, split, answers, lines, outcome.choices
        )
        write_report(folder, report, "graphs.html", TITLES=TITLES, GROUPS=GROUPS, shown=shown)
        figures = figures_of(validated, data.labels[split.validation])
        quality = (figures["accuracy"] + figures["macro_f1"]) / 2 if data.classes else figures.get("r2", 0)
        measured = {"validation_score": max(quality, 0.0), "metrics": report.models["served"]}
        write_graph_bundle(folder, manifest.model_copy(update=measured), samples)
        return TrainedOnGraphs(publish(folder), report, split, answers)

    def _manifest(self, task: GraphTask, split: Split, outcome: Outcome) -> Manifest:
        data, method = task.data, outcome.served.method
        made: dict[str, Any] = {"served": method.name, "settings": asdict(method)}
        if teacher := outcome.teacher:
            made |= {"teacher": teacher.method.name, "teacher_settings": asdict(teacher.method)}
        libraries = {name: version(name) for name in ("onehop", "torch", "onnx")}
        return Manifest(
            task=data.task,
            method=self.method,
            classes=data.classes,
            features=FeatureSchema(width=data.width),
            graphs=outcome.served.schema,
            label_column=data.label_column,
            class_shares=task.targets[task.train].double().mean(0).tolist() if data.classes else [],
            provenance=made
            | {"seed": self.seed, "device": self.device, "split": split.sizes(), "libraries": libraries},
        )


def body_of(graph: WholeGraph) -> dict[str, Any]:
    """The graph as a /predict/graph request."""
    nodes = {"nodes": graph.x.tolist()} if graph.x.shape[1] else {"num_nodes": len(graph.x)}
    return nodes | {"edges": graph.edges.T[graph.edges[0] < graph.edges[1]].tolist()}


def _samples(data: Collection, rows: np.ndarray) -> list[dict[str, Any]]:
    rows = np.random.default_rng(0).permutation(rows)[:_SAMPLES]
    if data.smiles:
        return [{"smiles": data.smiles[row]} for row in rows]
    graphs = [data.graphs[row] for row in rows]
    numbers = np.cumsum([graph.x.size + graph.edges.size // 2 for graph in graphs])
    return [body_of(graph) for graph in graphs[: max(1, int((numbers <= _SAMPLE_NUMBERS).sum()))]]
