"""DeepWalk (Perozzi et al., 2014): skip-gram with a hierarchical softmax over random walks."""

import heapq
from dataclasses import dataclass

import numpy as np
import torch
from numba import njit

from .view import View

_LEARNING_RATE = 0.025


@dataclass(frozen=True, kw_only=True)
class DeepWalk:
    size: int = 64
    length: int = 50
    walks: int = 3
    """From each node."""
    window: int = 5
    epochs: int = 1

    def positions(self, view: View) -> np.ndarray:
        """float32 [nodes, size]: nodes that meet on walks lie close together."""
        steps = [torch.cat([torch.randperm(view.size) for _ in range(self.walks)]).numpy().astype(np.int32)]
        for _ in range(self.length - 1):
            steps.append(view.random_neighbors(steps[-1]).astype(np.int32))
        walks = np.stack(steps, axis=1)
        parents, turns = _huffman(np.bincount(walks.ravel(), minlength=view.size))
        vectors = ((torch.rand(view.size, self.size) - 0.5) / self.size).numpy()
        _skip_gram(walks, vectors, parents, turns, self.window, self.epochs, int(torch.randint(1 << 31, ())))
        return vectors


def _huffman(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each place in the tree, leaves first: its parent (-1 at the root), and which child it is."""
    parents, turns = np.full(2 * len(counts) - 1, -1, np.int32), np.zeros(2 * len(counts) - 1, np.float32)
    heap = sorted(zip(counts.tolist(), range(len(counts)), strict=True))
    for fork in range(len(counts), len(parents)):
        (a, left), (b, right) = heapq.heappop(heap), heapq.heappop(heap)
        parents[left] = parents[right] = fork
        turns[right] = 1
        heapq.heappush(heap, (a + b, fork))
    return parents, turns


@njit(fastmath=True, error_model="numpy")
def _skip_gram(
    walks: np.ndarray,
    vectors: np.ndarray,
    parents: np.ndarray,
    turns: np.ndarray,
    window: int,
    epochs: int,
    seed: int,
) -> None:
    """Each node near a walk's step learns to predict the turns that lead to that step's leaf."""
    np.random.seed(seed)
    nodes, size = vectors.shape
    count, length = walks.shape
    forks, change = np.zeros((nodes, size), np.float32), np.zeros(size, np.float32)
    for number in range(epochs * count):
        walk = walks[number % count]
        rate = np.float32(_LEARNING_RATE * max(1 - number / (epochs * count), 0.004))
        for step in range(length):
            reach = np.random.randint(1, window + 1)
            for near in range(max(step - reach, 0), min(step + reach + 1, length)):
                if near == step:
                    continue
                node, place = walk[near], walk[step]
                while parents[place] >= 0:
                    fork, score = parents[place] - nodes, np.float32(0)
                    for i in range(size):
                        score += vectors[node, i] * forks[fork, i]
                    if abs(score) < 6:
                        error = rate * (turns[place] - np.float32(1) / (np.float32(1) + np.exp(-score)))
                        for i in range(size):
                            change[i] += error * forks[fork, i]
                            forks[fork, i] += error * vectors[node, i]
                    place = parents[place]
                for i in range(size):
                    vectors[node, i] += change[i]
                    change[i] = 0
