"""Served accuracy with 20 labels a class, on the distillation papers' splits of the largest component.

    python benchmarks/accuracy.py [DATASET ...] [--method auto] [--splits N] [--batches] [--seen-only]

Each split trains twice, and each bundle holds its training labels and no others. The first sees the whole
graph, and is asked over HTTP for the test nodes by id. The second is trained on a graph from which a fifth
of the test nodes were deleted. Those are sent without ids, as features and their neighbors' ids;
neighbors that were deleted too are unknown to the server. They are also sent as features alone, and compared
with `glnn`'s answers.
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
from onehop.training.datasets import BENCHMARKS, load_dataset
from onehop.training.distill import distill
from onehop.training.experiments.protocols import distillation_split, largest_component
from onehop.training.graph import Graph
from onehop.training.inputs import dense
from onehop.training.task import Task

BATCH = 100


def subgraph(graph: Graph, rows: np.ndarray) -> Graph:
    ids, adjacency = Strings.of(graph.ids[row] for row in rows), graph.adjacency[rows][:, rows]
    return replace(graph, ids=ids, x=graph.x[rows], adjacency=adjacency, labels=graph.labels[rows])


def ask(graph: Graph, split: Split, options: dict, seed: int, nodes: list[dict]) -> tuple[list[str], float]:
    """The label that a server gives for each node, and the teacher's accuracy on the split's test nodes."""
    with tempfile.TemporaryDirectory() as models:
        report = train(
            graph,
            models=models,
            seed=seed,
            split=split,
            baselines=False,
            ship_held_out_labels=False,
            **options,
        ).report
        labels = []
        with serve(onehop_serve(Path(models))) as server:
            for start in range(0, len(nodes), BATCH):
                body = json.dumps({"nodes": nodes[start : start + BATCH]}).encode()
                with urlopen(Request(f"{server.url}/predict", body, JSON)) as reply:
                    labels += [answer["label"] for answer in json.load(reply)["predictions"]]
    teacher = report.models.get("teacher")
    return labels, teacher["all"].overall["accuracy"] if teacher else np.nan


def measure(graph: Graph, options: dict, seed: int, seen_only: bool) -> list[float]:
    paper, truth = distillation_split(graph.labels, seed, 0.2), np.array(graph.classes)[graph.labels]
    parts = paper.train, paper.validation, paper.test
    known = [{"id": graph.ids[row]} for row in paper.test]
    seen, teacher = ask(graph, Split(*parts), options, seed, known)
    figures = [teacher, np.mean(seen == truth[paper.test])]
    if seen_only:
        return figures

    kept, hidden = np.flatnonzero(~paper.hidden), np.flatnonzero(paper.hidden)
    visible = subgraph(graph, kept)
    split = Split(*(np.flatnonzero(np.isin(kept, part)) for part in parts))
    x = dense(graph.x[hidden])
    alone = [{"features": row} for row in x.tolist()]
    linked = [
        node | {"neighbors": [graph.ids[other] for other in graph.adjacency[[row]].indices]}
        for node, row in zip(alone, hidden, strict=True)
    ]
    answers, _ = ask(visible, split, options, seed, linked + alone)
    task = Task(visible.x, visible.adjacency, visible.labels, split.train, split.validation)
    glnn = distill(task, "glnn", seed=seed).states(x)[0].argmax(1)
    figures += [
        *np.mean(np.reshape(answers, (2, -1)) == truth[hidden], 1),
        np.mean(glnn == graph.labels[hidden]),
    ]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("datasets", nargs="*", default=list(BENCHMARKS))
    parser.add_argument("--method", default="auto")
    parser.add_argument("--splits", type=int, help="by default 10, or 5 on graphs of over 5,000 nodes")
    parser.add_argument("--batches", action="store_const", const=True, help="force mini-batches")
    parser.add_argument("--seen-only", action="store_true", help="leave out the second training")
    options = parser.parse_args()
    recipe = {"method": options.method, "batches": options.batches}
    rows, means = [], []
    for dataset in options.datasets:
        graph = load_dataset(dataset)
        graph = subgraph(graph, largest_component(graph.adjacency))
        splits = options.splits or (10 if len(graph.labels) < 5000 else 5)
        figures = []
        for seed in range(splits):
            figures.append(measure(graph, recipe, seed, options.seen_only))
            print(dataset, seed, np.round(figures[-1], 4), file=sys.stderr, flush=True)
        runs = 100 * np.array(figures)
        rows.append([dataset, splits, *(f"{column.mean():.1f} ± {column.std():.1f}" for column in runs.T)])
        means.append(runs.mean(0))
    rows.append(["Mean", "", *(f"{value:.2f}" for value in np.mean(means, 0))])
    header = ["", "Splits", "Teacher", "Served", "Hidden", "Hidden, no edges", "glnn on those"]
    print(markdown(header[: len(rows[0])], rows))


if __name__ == "__main__":
    main()
