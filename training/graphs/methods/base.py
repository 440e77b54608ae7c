"""A method is its settings and its network. All of them train the same way."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ....core.errors import InputError
from ....core.graphs.inputs import GraphSchema, Input
from ...loop import Schedule, fit, seeded
from ..task import GraphTask
from ..views import Batch

EDGES: tuple[Input, ...] = ("x", "source", "target")
_SCORED_AT_ONCE = 512
_MOST_CLUSTERS = 32
_MOST_DENSE = 6000


@dataclass(frozen=True)
class Output:
    scores: Tensor
    """[graphs, outputs]: logits, or the standardised value. An ensemble trains on [members, ...]."""
    penalty: Tensor | float = 0.0
    """Added to the loss."""
    explanation: dict[str, Tensor] = field(default_factory=dict)
    information: Tensor | None = None
    """A bottleneck's KL divergence, in nats a graph."""


@dataclass(frozen=True, kw_only=True)
class GraphMethod(Schedule):
    name: ClassVar[str]
    thresholded: ClassVar[bool] = False
    """It drops learned edges below a threshold, so its answer can jump."""
    learning_rate: float = 0.005
    weight_decay: float = 5e-5
    epochs: int = 200
    patience: int = 30
    averaging: float = 0.5
    batch: int = 64
    """Graphs in a step: fewer where that would leave under six steps an epoch, or the graphs are large."""
    width: int = 32
    dropout: float = 0.0

    @property
    def reads(self) -> tuple[Input, ...]:
        raise NotImplementedError

    @property
    def quadratic(self) -> bool:
        return False

    def network(self, task: GraphTask) -> nn.Module:
        """It takes a `View`, and gives an `Output`."""
        raise NotImplementedError

    def node_limit(self, task: GraphTask) -> int | None:
        """The exact diameter takes a search from every node of a ring."""
        least = 2000 if self.quadratic else 10_000 if "statistics" in self.reads else None
        return least and max(least, int(task.sizes.max()))

    def lesson(self, task: GraphTask, teacher: "Model | None") -> tuple[np.ndarray, Tensor]:
        """The rows to learn from, and every graph's target."""
        return task.train, task.targets

    def fit(
        self,
        task: GraphTask,
        seed: int = 0,
        teacher: "Model | None" = None,
        progress: bool = False,
        watch: "Callable[[Model], None] | None" = None,
    ) -> "Model":
        """Keeps the epoch of least validation loss. `watch` is called after each."""
        if self.quadratic and task.sizes.max() > _MOST_DENSE:
            raise InputError(
                f"{self.name}: found a graph of {task.sizes.max():,} nodes, expected at most "
                f"{_MOST_DENSE:,}, since this model weighs every pair of them. Choose another method"
            )
        rows, targets = self.lesson(task, teacher)
        size = min(self.batch, max(16, len(rows) // 6))
        with seeded(seed):
            model = Model(self, task, self.network(task).to(task.device), teacher)
            checked = model.batches(task.validation)

            def losses() -> Iterator[Tensor]:
                for batch in task.batches(rows[torch.randperm(len(rows)).numpy()], size, self.quadratic):
                    output = model.network(batch)
                    errors = task.errors(output.scores, targets[batch.rows])
                    yield errors.mean() * (len(batch.rows) / size) + output.penalty

            def score() -> float:
                if watch:
                    watch(model)
                return 1 / (1 + float(model.errors(checked).mean()))

            title = f"Training {self.name}" if progress else None
            fitted = fit(model.network, losses, score, self.given(len(task.train)), title)
        model.epochs, model.cut = fitted.epochs, self.is_over(fitted.seconds)
        return model


@dataclass
class Model:
    method: GraphMethod
    task: GraphTask
    network: nn.Module
    teacher: "Model | None" = None
    epochs: int = 0
    cut: bool = False
    """Its time ran out."""

    @property
    def schema(self) -> GraphSchema:
        fields = {"reads": list(self.method.reads), "max_nodes": self.method.node_limit(self.task)}
        return self.task.schema.model_copy(update=fields)

    def batches(self, rows: np.ndarray) -> list[Batch]:
        return list(self.task.batches(rows, _SCORED_AT_ONCE, self.method.quadratic))

    @torch.no_grad()
    def scores(self, rows: np.ndarray) -> Tensor:
        batches = self.task.batches(rows, _SCORED_AT_ONCE, self.method.quadratic)
        return torch.cat([self.network(batch).scores for batch in batches])

    def answers(self, rows: np.ndarray) -> np.ndarray:
        return self.task.answer(self.scores(rows)).cpu().numpy()

    @torch.no_grad()
    def errors(self, batches: list[Batch]) -> Tensor:
        task = self.task
        return torch.cat([task.errors(self.network(b).scores, task.targets[b.rows]) for b in batches])


def clusters_for(items: float, share: float) -> int:
    """Capped, since the cost of pooling grows with the clusters' square."""
    return int(np.clip(np.ceil(items * share), 2, _MOST_CLUSTERS))
