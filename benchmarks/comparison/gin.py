"""Training `gin` as `onehop train --graphs` does, but keeping the torch weights too, for PyG."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from onehop.core.repository import staging
from onehop.training.experiments.graphs.subjects import graph_subject
from onehop.training.graphs.methods import METHODS
from onehop.training.graphs.methods.auto import Outcome, Taught
from onehop.training.graphs.pipeline import GraphRun
from onehop.training.graphs.task import GraphTask


def train_gin(dataset: str, repository: Path, weights: Path) -> None:
    @dataclass(frozen=True)
    class Kept(Taught):
        def fit(self, task: GraphTask, *arguments: Any) -> Outcome:
            outcome = super().fit(task, *arguments)
            np.savez(weights, mean_size=np.float32(task.mean_size), **outcome.served.network.state_dict())
            return outcome

    run = GraphRun(Kept(METHODS["gin"]), seed=0, device="cpu", baselines=False, scaffolds=False, log=None)
    data = graph_subject(dataset).data
    with staging(repository, dataset) as folder:
        run.publish(folder, data, None)
