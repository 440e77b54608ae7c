"""How good a whole-graph bundle is, against what else could have been served."""

from dataclasses import dataclass

import numpy as np

from ...core.errors import brief
from ..report import METRICS
from ..report.figures import figures_of as class_figures
from ..report.figures import measure, reliability_of
from ..report.verdict import clearly_leads, headline_metric
from ..split import Split
from ..tables.table import counted
from .collection import Collection
from .scoring import ERRORS, figures_of

GROUPS = {"all": "All", "smaller": "Smaller half", "larger": "Larger half"}
TITLES = {
    "majority": "Commonest class",
    "mean": "Mean value",
    "mlp": "Structure-blind MLP",
    "teacher": "Teacher",
    "served": "Served",
}
_LISTED, _PLOTTED = 12, 500


@dataclass(frozen=True)
class GraphReport:
    name: str
    method: str
    teacher: str | None
    verdict: str
    metric: str
    positive_class: str | None
    data: list[str]
    choices: list[str]
    models: dict[str, dict[str, dict[str, float]]]
    """By model, then by group: the number of `graphs`, and each metric that applies."""
    by_class: dict[str, dict[str, float]]
    reliability: list[tuple[float, float, int]]
    """The served model's answers, binned: their confidence, their accuracy and their number."""
    points: list[tuple[float, float]]
    """For regression, some test graphs' true and predicted values."""

    @property
    def metrics(self) -> dict[str, str]:
        return {key: name for key, name in (METRICS | ERRORS).items() if key in self.models["served"]["all"]}


def shown(value: float | None, metric: str) -> str:
    return "-" if value is None else f"{value:.4g}" if metric in ERRORS else f"{100 * value:.1f}"


def describe(data: Collection, split: Split, how: str) -> list[str]:
    sizes, labels = data.sizes, data.labels[data.labelled]
    edges = np.mean([graph.edges.shape[1] for graph in data.graphs]) / 2
    lines = [
        f"{len(sizes):,} graphs of {sizes.min():,} to {sizes.max():,} nodes, on average "
        f"{sizes.mean():,.0f} nodes and {edges:,.0f} edges; numbers for each node: {data.width}."
    ]
    if not edges:
        lines.append("No graph has an edge, so there is no structure to learn from.")
    if data.classes:
        counts = np.bincount(labels.astype(int), minlength=len(data.classes))
        listed = [f"{brief(data.classes[at], 40)} {counts[at]:,}" for at in np.argsort(-counts)[:_LISTED]]
        more = f" and {len(counts) - _LISTED:,} more" * (len(counts) > _LISTED)
        lines.append(f"{len(labels):,} labels in {len(counts):,} classes: {', '.join(listed)}{more}.")
        if unseen := [name for at, name in enumerate(data.classes) if at not in data.labels[split.train]]:
            lines.append(f"No training graph is of the classes {brief(unseen, 200)}.")
    else:
        lines.append(
            f"{len(labels):,} values of {brief(data.label_column)} to predict, from {labels.min():.4g} to "
            f"{labels.max():.4g}, with a deviation of {labels.std():.4g}."
        )
    parts = "{train:,} train, {validation:,} validation and {test:,} test graphs".format_map(split.sizes())
    lines.append(f"Split {how}: {parts}.")
    if left := len(labels) - len(split.train) - len(split.validation) - len(split.test):
        lines.append(f"Not used: {counted(left, 'labelled graph')} in no part of the split.")
    if copies := _copies(data, split):
        lines.append(
            f"Copies of a training graph make up at least {copies:,} of the test graphs, so the figures may "
            "be better than those for new graphs."
        )
    return [*data.notes, *lines]


def _copies(data: Collection, split: Split) -> int:
    """Only those with their nodes in the same order are found."""

    def key(row: int) -> int:
        graph = data.graphs[row]
        return hash((graph.x.shape, graph.x.tobytes(), graph.edges.tobytes()))

    known = set(map(key, split.train))
    return sum(key(row) in known for row in split.test)


def build_report(
    name: str,
    method: str,
    teacher: str | None,
    data: Collection,
    split: Split,
    answers: dict[str, np.ndarray],
    lines: list[str],
    choices: list[str],
) -> GraphReport:
    """`answers` are each model's for the test graphs."""
    labels, served, larger = data.labels[split.test], answers["served"], data.sizes[split.test]
    larger = larger > np.median(larger)
    groups = {"all": np.ones_like(larger)} | ({"smaller": ~larger, "larger": larger} if larger.any() else {})
    metric, positive, by_class, reliability, points = "rmse", None, {}, [], []
    if data.classes:
        labels, shares = labels.astype(int), answers["majority"][0]
        metric = headline_metric(shares, labels)
        positive = int(shares[1] <= shares[0]) if len(shares) == 2 else None
        for label, figures in class_figures(
            served, labels, 0 * labels, data.classes, positive
        ).by_class.items():
            by_class[label] = {"graphs": figures.pop("nodes"), **figures}
        bins = reliability_of(served, labels, labels, None).bins
        reliability = [(part["confidence"], part["accuracy"], int(part["nodes"])) for part in bins]
    else:
        points = list(zip(labels.tolist(), served[:, 0].tolist(), strict=True))[
            :: len(labels) // _PLOTTED + 1
        ]
    models = {
        model: {
            group: {"graphs": int(rows.sum()), **figures_of(answer[rows], labels[rows], positive)}
            for group, rows in groups.items()
        }
        for model, answer in answers.items()
    }
    verdict = _verdict(answers, labels, metric, positive)
    rarer = None if positive is None else data.classes[positive]
    return GraphReport(
        name, method, teacher, verdict, metric, rarer, lines, choices, models, by_class, reliability, points
    )


def _verdict(answers: dict[str, np.ndarray], labels: np.ndarray, metric: str, positive: int | None) -> str:
    def score(model: str, rows: np.ndarray | slice = slice(None)) -> float:
        if metric in ERRORS:
            return -figures_of(answers[model][rows], labels[rows])[metric]
        return measure(metric, answers[model][rows], labels[rows], positive) or 0.0

    def text(model: str) -> str:
        return shown(abs(score(model)), metric) + "%" * (metric in METRICS)

    names = {"majority": "the commonest class", "mean": "the mean", "mlp": "a structure-blind MLP"}
    rival = max((model for model in names if model in answers), key=score)
    comparison = (
        f"n {len(labels):,} test graphs the served model's {(METRICS | ERRORS)[metric]} is {text('served')}, "
        f"against {text(rival)} for {names[rival]}."
    )
    if "mlp" not in answers:
        return f"O{comparison}"
    if clearly_leads(score, "served", rival, len(labels)):
        return f"This model beats the baselines: o{comparison}"
    return (
        f"This model did not {'clearly ' * (score('served') > score(rival))}beat the baselines: o{comparison}"
    )
