"""Gradient-boosted trees: what a team would try first, with and without the neighbors' mean features."""

import time

import numpy as np
import torch
from scipy.sparse import csr_array, csr_matrix, diags_array, hstack

from .task import Task
from .view import normalize_rows

Matrix = np.ndarray | csr_array
_WIDE = 200
"""So many columns are usually words, each of them rare: they need small leaves and many splits."""
_LONG = 100_000
"""Each round learns from a fresh sample of at most this many nodes."""
_MOST_WORK, _ENOUGH = 1_200_000, 20_000
"""A round grows a tree for each class. So past this many nodes times classes the trees see only a sample,
though never one of fewer than `_ENOUGH` nodes."""


class Trees:
    """Learns from the task's training labels and class weights, and stops early on its validation nodes."""

    def __init__(self, task: Task, x: Matrix, with_neighbors: bool, seed: int, seconds: float = 0) -> None:
        """`x` holds the features of `task.nodes`. Past `seconds`, unless that is 0, no new round begins."""
        import lightgbm  # After torch, which brings the OpenMP library that slim systems lack.

        def stop_when_late(state: lightgbm.callback.CallbackEnv) -> None:
            if 0 < seconds < time.perf_counter() - started:
                raise lightgbm.EarlyStopException(state.iteration, state.evaluation_result_list or [])

        self.with_neighbors, started = with_neighbors, time.perf_counter()
        most, rng = max(_MOST_WORK // task.classes, _ENOUGH), np.random.default_rng(seed)
        taught, judged = (
            np.sort(rng.permutation(len(nodes))[:size])
            for nodes, size in ((task.train, most), (task.validation, most // 4))
        )
        fitted = self._inputs(x[: task.fitting.size], task.fitting.adjacency, task.train[taught])
        checked = self._inputs(x, task.checking.adjacency, task.validation[judged])
        labels, truths = task.train_labels.cpu().numpy()[taught], task.validation_labels[judged]
        weights = task.class_weights.cpu().numpy()
        rows, width = fitted.shape  # pyright: ignore[reportGeneralTypeIssues]
        wide, long = width >= _WIDE, len(task.train) > min(_LONG, most)
        goal = (
            {"objective": "binary"}
            if task.classes == 2
            else {"objective": "multiclass", "num_class": task.classes}
        )
        settings = goal | {
            "learning_rate": 0.2 if wide or long else 0.1,
            "num_leaves": int(np.clip(rows**0.5 / 4, 4, 63)),
            "min_data_in_leaf": 2 if wide else int(np.clip(rows // 300, 2, 20)),
            "bagging_fraction": min(1, _LONG / rows),
            "bagging_freq": 1,
            "lambda_l2": 2.0,
            "feature_fraction": float(np.clip(4 / width**0.5, 0.05, 0.8)),
            "max_bin": 15 if wide else 255,
            "num_threads": torch.get_num_threads(),
            "force_col_wise": True,
            "deterministic": True,
            "seed": seed,
            "verbose": -1,
        }
        if len(task.train) > most:  # With few nodes to each of many classes, large trees overshoot.
            leaves = int(np.clip((rows / task.classes) ** 0.5 / 4, 4, 63))
            settings |= {"num_leaves": leaves, "max_delta_step": 2.0}
        train = lightgbm.Dataset(_readable(fitted), labels, weight=weights[labels], params=settings)
        validation = train.create_valid(_readable(checked), truths, weights[truths])
        # A small table is cheap enough to try very small trees as well, which suit few or noisy labels.
        shapes = [{}] if wide or long else [{}, {"num_leaves": 3}]
        boosters = [
            lightgbm.train(
                settings | shape,
                train,
                500,
                [validation],
                callbacks=[lightgbm.early_stopping(15, verbose=False, min_delta=2e-4), stop_when_late],
            )
            for shape in shapes
        ]
        self.booster = min(boosters, key=lambda booster: min(booster.best_score["valid_0"].values()))

    def probabilities(self, x: Matrix, adjacency: csr_array, rows: np.ndarray) -> np.ndarray:
        inputs = _readable(self._inputs(x, adjacency, rows))
        scores = np.asarray(self.booster.predict(inputs, num_threads=torch.get_num_threads()))
        return scores if scores.ndim == 2 else np.column_stack([1 - scores, scores])

    def _inputs(self, x: Matrix, adjacency: csr_array, rows: np.ndarray) -> Matrix:
        """Own columns, then the neighbors' means and their number. A node with none stands in for them."""
        own = x[rows]
        if not self.with_neighbors:
            return own
        edges = adjacency[rows]
        degree = np.diff(edges.indptr).astype(np.float32)
        means = normalize_rows(edges) @ x + diags_array((degree == 0).astype(np.float32)) @ own
        if isinstance(own, np.ndarray):
            return np.column_stack([own, means, degree])
        return csr_array(hstack([own, means, csr_array(degree[:, None])]))


def _readable(x: Matrix) -> np.ndarray | csr_matrix:
    return x if isinstance(x, np.ndarray) else csr_matrix(x)
