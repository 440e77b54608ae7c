"""All of a report's figures, as report.json holds them."""

from dataclasses import dataclass

import numpy as np

from ...core.manifest import Manifest
from ..graph import Graph
from ..inputs import Inputs
from ..served import Served
from ..split import Split
from .contenders import Answers
from .figures import Figures, Reliability, figures_of, precision_by_recall, reliability_of
from .summary import Summary
from .verdict import headline_metric, verdict_of

GROUPS = {"all": "All", "seen": "Seen", "hidden": "Hidden", "no_edges": "No edges"}


@dataclass(frozen=True)
class Report:
    name: str
    method: str
    teacher: str | None
    verdict: str
    metric: str
    """The one that the verdict goes by."""
    positive_class: str | None
    """The rarer of two classes, which ROC-AUC and PR-AUC are about."""
    data: Summary
    choices: list[str]
    models: dict[str, dict[str, Figures]]
    """By model, then by group. A group without nodes is left out."""
    reliability: dict[str, Reliability]
    """Of the served model, by group."""
    precision_by_recall: dict[str, list[float]]
    """For two classes: by model, on all test nodes, at recalls of 5%, 10%, ..., 100%."""


def build_report(
    name: str,
    manifest: Manifest,
    data: Summary,
    choices: list[str],
    answers: dict[str, Answers],
    served: Served,
    graph: Graph,
    split: Split,
    inputs: Inputs,
) -> Report:
    labels, hidden = graph.labels[split.test], np.isin(split.test, split.hidden)
    shares = np.array(manifest.class_shares)
    positive = int(shares[1] <= shares[0]) if len(shares) == 2 else None
    members = {"all": np.ones_like(hidden), "seen": ~hidden, "hidden": hidden, "no_edges": hidden}
    groups = [group for group in GROUPS if members[group].any()]

    def part(model: str, group: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows, degrees = members[group], served.degrees[split.test]
        if group == "no_edges":
            return answers[model].alone[rows], labels[rows], np.zeros_like(degrees[rows])
        return answers[model].linked[rows], labels[rows], degrees[rows]

    metric = headline_metric(shares, labels)
    curves = {}
    if positive is not None and positive in labels:
        curves = {model: precision_by_recall(answers[model].linked, labels, positive) for model in answers}
    return Report(
        name=name,
        method=manifest.method,
        teacher=manifest.provenance.get("teacher"),
        verdict=verdict_of(answers, labels, metric, positive, inputs.structure is None),
        metric=metric,
        positive_class=None if positive is None else graph.classes[positive],
        data=data,
        choices=choices,
        models={
            model: {group: figures_of(*part(model, group), graph.classes, positive) for group in groups}
            for model in answers
        },
        reliability={group: reliability_of(*part("served", group), served.calibration) for group in groups},
        precision_by_recall=curves,
    )
