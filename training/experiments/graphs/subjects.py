"""The sets of graphs that experiments run on, and one fold of a set."""

import os
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ....core.errors import InputError, brief
from ...graphs.collection import Collection
from ...graphs.methods import GraphMethod
from ...graphs.methods.auto import Auto, Outcome, Taught
from ...graphs.perturb import flip_edges
from ...graphs.reading import GraphOptions, read_graphs
from ...graphs.splits import FOLDS, fold_split, make_split
from ...graphs.task import GraphTask
from ...split import Split

SMALL: tuple[str, ...] = ("mutag", "proteins", "imdb-binary", "imdb-multi")
LARGE: tuple[str, ...] = ("dd", "reddit-binary")
MOLECULES = {
    "esol": ("delaney-processed.csv", "measured log solubility in mols per litre"),
    "freesolv": ("SAMPL.csv", "expt"),
    "lipophilicity": ("Lipophilicity.csv", "exp"),
}
NAMES = (*SMALL, *LARGE, *MOLECULES)

Recipe = GraphMethod | Taught | Auto


@dataclass(frozen=True)
class GraphSubject:
    name: str
    """One of `NAMES` only if `data` is that benchmark."""
    data: Collection

    @cached_property
    def digest(self) -> str:
        roles = [] if self.data.roles is None else [self.data.roles]
        checksum = 0
        for part in (self.data.labels, *roles, *(a for g in self.data.graphs for a in (g.x, g.edges))):
            checksum = zlib.crc32(part.tobytes(), checksum)
        return f"{checksum:08x}"

    def check(self, task: str) -> None:
        if self.data.task != task:
            raise InputError(
                f"{self.name}: found data for {self.data.task}, and this experiment is of {task}"
            )
        labels = self.data.labels[self.data.labelled]
        if len(labels) < 3 * FOLDS or (self.data.classes and np.bincount(labels.astype(int)).min() < FOLDS):
            raise InputError(
                f"{self.name}: found {len(labels):,} labelled graphs, "
                f"expected at least {3 * FOLDS}, and {FOLDS} of each class"
            )

    def trial(self, seed: int, device: str) -> "GraphTrial":
        return GraphTrial(self.data, seed, device)


def graph_subject(dataset: str, options: GraphOptions | None = None) -> GraphSubject:
    """A benchmark under $ONEHOP_DATA, or anything that `onehop train --graphs` reads."""
    name = dataset.lower().replace("_", "-").replace("&", "")
    if Path(dataset).exists():
        own = Path(dataset).name
        return GraphSubject(f"{own} (own)" if own in NAMES else own, read_graphs(dataset, options))
    if name not in NAMES:
        raise InputError(
            f"dataset: found {brief(dataset, 200)}, expected a path or one of {', '.join(NAMES)}"
        )
    file, label = MOLECULES.get(name, (f"{name.upper()}.zip", None))
    path = Path(os.environ.get("ONEHOP_DATA", "."), "molecules" if label else "tu", file)
    if not path.exists():
        source = "MoleculeNet" if label else "the TUDataset collection"
        raise InputError(f"found no {path}: get it from {source}, and set ONEHOP_DATA to the folder above")
    data = read_graphs(path, GraphOptions(label=label))
    if codes := data.categories:  # Comparisons on PROTEINS usually leave its attribute out.
        graphs = [replace(graph, x=graph.x[:, codes]) for graph in data.graphs]
        data = replace(data, graphs=graphs, categories=list(range(len(codes))))
    return GraphSubject(name, data)


@dataclass(frozen=True)
class Condition:
    flipped: float = 0.0
    """The share of edges flipped in every graph, those of training too."""
    half: int = 0
    """Learn from the smaller half of the graphs (-1) or the larger (1) alone."""


@dataclass
class GraphTrial:
    """The seed is the fold, except for molecules and data that comes split."""

    data: Collection
    seed: int
    device: str = "cpu"
    _tasks: dict[Condition, GraphTask] = field(default_factory=dict)
    _trained: dict[tuple[Recipe, Condition], Outcome] = field(default_factory=dict)

    @cached_property
    def split(self) -> Split:
        given = self.data.roles is not None or self.data.smiles
        return make_split(self.data, self.seed)[0] if given else fold_split(self.data, self.seed)

    @cached_property
    def halves(self) -> np.ndarray:
        return np.where(self.data.sizes > np.median(self.data.sizes), 1, -1)

    def task(self, condition: Condition) -> GraphTask:
        if condition not in self._tasks:
            data, rng = self.data, np.random.default_rng(self.seed)
            if condition.flipped:
                data = replace(data, graphs=[flip_edges(g, condition.flipped, rng) for g in data.graphs])
            parts = self.split.train, self.split.validation
            train, validation = (rows[self.halves[rows] != -condition.half] for rows in parts)
            if not len(train) or not len(validation):
                raise InputError("found graphs of too few sizes to split into a small and a large half")
            self._tasks[condition] = GraphTask(data, train, validation, self.device)
        return self._tasks[condition]

    def trained(self, recipe: Recipe, condition: Condition) -> Outcome:
        if (recipe, condition) not in self._trained:
            fitted = Taught(recipe) if isinstance(recipe, GraphMethod) else recipe
            self._trained[recipe, condition] = fitted.fit(self.task(condition), self.seed)
        return self._trained[recipe, condition]
