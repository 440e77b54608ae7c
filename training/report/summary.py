"""What was read, in figures and in sentences."""

from dataclasses import dataclass

import numpy as np

from ...core.errors import brief
from ..graph import Graph
from ..homophily import homophily
from ..split import Split

_LISTED = 12
_FEW_LABELS = 10


@dataclass(frozen=True)
class Summary:
    nodes: int
    edges: int
    features: int
    directed: bool
    weighted: bool
    isolated: int
    """Nodes that no message reaches."""
    classes: dict[str, int]
    homophily: float | None
    chance_homophily: float | None
    split: dict[str, int]
    notes: list[str]

    def lines(self) -> list[str]:
        kind = ("weighted, " if self.weighted else "") + ("directed" if self.directed else "undirected")
        ranked = sorted(self.classes.items(), key=lambda item: -item[1])
        counts = ", ".join(f"{brief(name, 40)} {count:,}" for name, count in ranked[:_LISTED])
        more = f" and {len(ranked) - _LISTED:,} more" if len(ranked) > _LISTED else ""
        lines = [
            *self.notes,
            f"{self.nodes:,} nodes with {self.features:,} features, and {self.edges:,} {kind} edges; "
            f"{self.isolated:,} nodes have no neighbors.",
            f"{sum(self.classes.values()):,} labels in {len(ranked):,} classes: {counts}{more}.",
        ]
        if few := [name for name, count in ranked if count < _FEW_LABELS]:
            lines.append(f"Classes with under {_FEW_LABELS} labels are hard to learn: {brief(few, 200)}.")
        if self.homophily is not None:
            lines.append(
                f"Homophily: {self.homophily:.0%} of edges between labelled nodes stay within a class "
                f"({self.chance_homophily:.0%} would by chance)."
            )
        split = (
            "Split: {train:,} train, {validation:,} validation, {calibration:,} calibration and {test:,} "
            "test nodes; {hidden:,} are hidden from training with their edges."
        )
        return [*lines, split.format_map(self.split)]


def summarize(graph: Graph, split: Split) -> Summary:
    degrees, classes = np.diff(graph.adjacency.indptr), len(graph.classes)
    observed, chance = homophily(graph.adjacency, graph.labels) or (None, None)
    counts = np.bincount(graph.labels[graph.labels >= 0], minlength=classes)
    untrained = [
        graph.classes[label] for label in np.setdiff1d(np.arange(classes), graph.labels[split.train])
    ]
    # `lines` gives these two for any graph, not only for tables.
    return Summary(
        nodes=len(degrees),
        edges=graph.adjacency.nnz // (1 if graph.directed else 2),
        features=graph.schema.width,
        directed=graph.directed,
        weighted=graph.weighted,
        isolated=int((degrees == 0).sum()),
        classes=dict(zip(graph.classes, counts.tolist(), strict=True)),
        homophily=observed,
        chance_homophily=chance,
        split=split.sizes(),
        notes=graph.notes
        + [f"No training node is of the classes {brief(untrained, 200)}."] * bool(untrained),
    )
