"""The one training loop: Adam, early stopping on a validation score, and a progress bar."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import torch
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from torch import Tensor, nn

from ..core.errors import InputError
from . import ranks

_REAL_GAIN = 1e-4


@dataclass(frozen=True, kw_only=True)
class Schedule:
    learning_rate: float = 0.01
    weight_decay: float = 5e-4
    prior: float = 0.0
    """More weight decay, divided by the number of training labels, so that it fades as labels accumulate."""
    epochs: int = 500
    patience: int = 50
    """Stop after this many epochs without a better validation score."""
    keep_last: bool = False
    """Run every epoch and keep the last checkpoint: a few validation nodes choose worse than that."""
    averaging: float = 0.0
    """Score and keep a moving average of the weights, in which the past has this share after each epoch."""
    seconds: float = 0.0
    """Stop after the epoch in which this much time has passed. 0 means no limit."""

    def is_over(self, elapsed: float) -> bool:
        """Whether `elapsed` seconds are past the limit, if there is one."""
        return 0 < self.seconds < elapsed

    def given(self, labels: int) -> "Schedule":
        """This schedule for so many training labels."""
        return replace(self, weight_decay=self.weight_decay + self.prior / max(labels, 100), prior=0.0)


@dataclass(frozen=True)
class Fit:
    score: float
    """The validation score of the checkpoint that was kept."""
    epochs: int
    seconds: float


def fit(
    model: nn.Module,
    losses: Callable[[], Iterable[Tensor]],
    score: Callable[[], float],
    schedule: Schedule,
    title: str | None = None,
) -> Fit:
    """Train `model`, and leave it in eval mode at its best checkpoint.

    `losses()` yields one epoch's losses, and a step is taken after each. `score()` runs after each epoch,
    in eval mode and without gradients; higher is better. With a `title`, a terminal shows a progress bar.
    """
    ranks.align(model)
    optimizer = torch.optim.Adam(
        model.parameters(), lr=schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    best, checkpoint, epoch, deadline = -math.inf, None, 0, schedule.patience
    started = time.perf_counter()
    averaged = _Average(model, schedule.averaging)
    with _progress_bar(title, schedule.epochs) as advance, _denormals_flushed():
        while epoch < min(schedule.epochs, deadline):
            if epoch and ranks.agreed(schedule.is_over(time.perf_counter() - started)):
                break
            epoch += 1
            model.train()
            for loss in losses():
                optimizer.zero_grad()
                loss.backward()
                ranks.average_gradients(model)
                optimizer.step()
            model.eval()
            with torch.no_grad(), averaged.in_place():
                current = ranks.agreed(float(score()))
                if current > best + _REAL_GAIN or schedule.keep_last:
                    deadline = epoch + schedule.patience
                if current > (-math.inf if schedule.keep_last else best):
                    best, checkpoint = current, {k: v.clone() for k, v in model.state_dict().items()}
            advance(best)
    if checkpoint is None:
        raise InputError(
            "Training never gave a finite validation score. Look for huge or non-finite features and weights."
        )
    model.load_state_dict(checkpoint)
    return Fit(best, epoch, time.perf_counter() - started)


class _Average:
    def __init__(self, model: nn.Module, past: float) -> None:
        self._past, self._updates = past, 0
        self._pairs = [(live, live.detach().clone()) for live in model.parameters() if past]

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """Bring the average up to date, and put it in the model for a while."""
        self._updates += 1
        for live, mean in self._pairs:
            mean.lerp_(live, max(1 - self._past, 2 / (self._updates + 1)))
        self._swap()
        yield
        self._swap()

    def _swap(self) -> None:
        for live, mean in self._pairs:
            live.data, mean.data = mean.data, live.data


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch, the source of all randomness in training, and give the caller's state back afterwards."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Weight decay drives unused weights towards zero, where denormal arithmetic is slow."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def _progress_bar(title: str | None, epochs: int) -> Iterator[Callable[[float], None]]:
    console = Console(stderr=True)
    if title is None or not console.is_terminal:
        yield lambda best: None
        return
    columns = (
        TextColumn("{task.description:<18}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("validation score {task.fields[best]:.3f}"),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=console, transient=True) as progress:
        bar = progress.add_task(title, total=epochs, best=0.0)
        yield lambda best: progress.update(bar, advance=1, best=best)
