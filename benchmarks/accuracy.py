"""Served accuracy with 20 labels a class, on the distillation papers' splits of the largest component.

    python benchmarks/accuracy.py [--dataset cora] [--method auto] [--splits 10]

Each split trains twice, and each bundle holds its training labels and no others. The first sees the whole
graph, and is asked over HTTP for the test nodes by id. The second is trained on a graph from which a fifth
of the test nodes were deleted. Those are sent without ids, as features and their neighbors' ids;
neighbors that were deleted too are unknown to the server.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
from harness import JSON, markdown, onehop_serve, serve

from onehop.core.strings import Strings
from onehop.training import Split, train
from onehop.training.datasets import load_dataset
from onehop.training.experiments.protocols import distillation_split, largest_component
from onehop.training.graph import Graph
from onehop.training.inputs import dense

BATCH = 100


def subgraph(graph: Graph, rows: np.ndarray) -> Graph:
    ids, adjacency = Strings.of(graph.ids[row] for row in rows), graph.adjacency[rows][:, rows]
    return replace(graph, ids=ids, x=graph.x[rows], adjacency=adjacency, labels=graph.labels[rows])


def ask(graph: Graph, split: Split, method: str, seed: int, nodes: list[dict]) -> tuple[list[str], float]:
    """The label that a server gives for each node, and the teacher's accuracy on the split's test nodes."""
    with tempfile.TemporaryDirectory() as models:
        report = train(
            graph,
            models=models,
            method=method,
            seed=seed,
            split=split,
            baselines=False,
            ship_held_out_labels=False,
        ).report
        labels = []
        with serve(onehop_serve(Path(models))) as server:
            for start in range(0, len(nodes), BATCH):
                body = json.dumps({"nodes": nodes[start : start + BATCH]}).encode()
                with urlopen(Request(f"{server.url}/predict", body, JSON)) as reply:
                    labels += [answer["label"] for answer in json.load(reply)["predictions"]]
    teacher = report.models.get("teacher")
    return labels, teacher["all"].overall["accuracy"] if teacher else np.nan


def measure(graph: Graph, method: str, seed: int) -> list[float]:
    paper, truth = distillation_split(graph.labels, seed, 0.2), np.array(graph.classes)[graph.labels]
    parts = paper.train, paper.validation, paper.test
    known = [{"id": graph.ids[row]} for row in paper.test]
    seen, teacher = ask(graph, Split(*parts), method, seed, known)

    kept, hidden = np.flatnonzero(~paper.hidden), np.flatnonzero(paper.hidden)
    split = Split(*(np.flatnonzero(np.isin(kept, part)) for part in parts))
    new = [
        {
            "features": dense(graph.x[[row]])[0].tolist(),
            "neighbors": [graph.ids[other] for other in graph.adjacency[[row]].indices],
        }
        for row in hidden
    ]
    unseen, _ = ask(subgraph(graph, kept), split, method, seed, new)
    figures = [teacher, np.mean(seen == truth[paper.test]), np.mean(unseen == truth[hidden])]
    print(seed, np.round(figures, 4), file=sys.stderr)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cora")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--splits", type=int, default=10)
    options = parser.parse_args()
    graph = load_dataset(options.dataset)
    graph = subgraph(graph, largest_component(graph.adjacency))
    runs = 100 * np.array([measure(graph, options.method, seed) for seed in range(options.splits)])
    cells = [f"{column.mean():.1f} ± {column.std():.1f}" for column in runs.T]
    header = ["", "Teacher", "Served", "Served, hidden from training"]
    print(markdown(header, [[f"{options.dataset}, {options.method}", *cells]]))


if __name__ == "__main__":
    main()
