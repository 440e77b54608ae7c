"""What test_torchrun.py runs in each of two processes, and in its own."""

import os
import sys
from pathlib import Path

import numpy as np
from communities import communities

from onehop.training import train
from onehop.training.distill import train_teacher
from onehop.training.recipe import Recipe
from onehop.training.task import Task
from onehop.training.teachers.sign import Sign


def sign_answers():
    """Classes and batches are of even size, so the mean of two shares' gradients is the batch's gradient."""
    graph = communities()
    by_class = np.argsort(graph.labels, kind="stable").reshape(3, -1)
    task = Task(graph.x, graph.adjacency, graph.labels, by_class[:, :40].ravel(), by_class[:, 40:60].ravel())
    settings = Sign(dropout=0, input_dropout=0, batch=30, epochs=3, width=16)
    return train_teacher(task, settings).probabilities(graph.x, graph.adjacency)


def train_bundle(models, **options):
    graph = communities((100, 100, 101))
    return train(graph, models=models, settings={"epochs": 40}, device="cpu", **options)


if __name__ == "__main__":
    folder, fit = Path(sys.argv[1]), Recipe.fit

    def fit_after_sign(*arguments):
        """Processes join once, and starting them takes longer than all the rest."""
        np.save(folder / f"sign{os.environ['RANK']}.npy", sign_answers())
        return fit(*arguments)

    Recipe.fit = fit_after_sign
    train_bundle(folder, log=print)
    print("returned")
