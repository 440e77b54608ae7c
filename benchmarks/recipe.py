"""The default recipe against the plain alternatives, on every kind of graph, through the exported bundle.

    python benchmarks/recipe.py [NAME ...]             train's own split
    python benchmarks/recipe.py --published [NAME ...] the heterophilous sets' own splits
    python benchmarks/recipe.py --batches [NAME ...]   train's own split, with mini-batches forced

The graphs are read from $ONEHOP_DATA. Figures are test accuracy, or ROC-AUC for two classes, in percent.
Graphs of under 5,000 nodes get three seeds, and the others one, unless --seeds says how many.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import markdown

from onehop.training import Split, Trained, train
from onehop.training.datasets import load_dataset
from onehop.training.graph import Graph
from onehop.training.tables import TableOptions, read_tables

TABLES = {
    "facebook": ("facebook/facebook_target.csv", "facebook/facebook_edges.csv", "page_type"),
    "german-credit": ("german-credit/german.csv", "german-credit/german_edges.txt.gz", "GoodCustomer"),
    "airports": ("airports/labels-usa-airports.txt", "airports/usa-airports.edgelist", "label"),
}
HETEROPHILOUS = ("minesweeper", "tolokers", "actor", "chameleon_filtered")
BENCHMARKS = ("cora", "citeseer", "pubmed", "amazon-photo", "amazon-computers")
FILES = {name: f"heterophilous/{name}.npz" for name in HETEROPHILOUS} | {"physics": "npz/ms_academic_phy.npz"}


def data(path: str) -> Path:
    return Path(os.environ["ONEHOP_DATA"], path)


def read(name: str) -> Graph:
    if name in TABLES:
        nodes, edges, label = TABLES[name]
        return read_tables(data(f"tables/{nodes}"), data(f"tables/{edges}"), TableOptions(label=label))
    return load_dataset(data(FILES[name]) if name in FILES else name)


def quality(trained: Trained, model: str = "served") -> float:
    figures = trained.report.models[model]["all"].overall
    return 100 * (figures.get("roc_auc") or figures["accuracy"])


def seeds(graph: Graph, count: int | None) -> range:
    return range(count or (3 if len(graph.labels) < 5000 else 1))


def has_head(trained: Trained) -> bool:
    return trained.predictor().manifest.propagation.kind == "head"


def against_alternatives(name: str, models: str, count: int | None) -> list[str]:
    graph, runs, heads = read(name), [], 0
    for seed in seeds(graph, count):
        auto = train(graph, models=models, seed=seed)
        dlpmmr = train(graph, models=models, seed=seed, method="dlpmmr", baselines=False)
        runs.append([quality(auto, "mlp"), quality(auto, "trees"), quality(dlpmmr), quality(auto)])
        runs[-1] += [quality(auto, "neighbor_trees"), quality(auto, "teacher")]
        heads += has_head(auto)
    means = np.mean(runs, axis=0)
    cells = [f"{value:.1f}" for value in means]
    return [name, *cells[:4], f"{means[3] - means[:3].max():+.1f}", *cells[4:], f"{heads} of {len(runs)}"]


def in_batches(name: str, models: str, count: int | None) -> list[str]:
    graph = read(name)
    runs = [
        train(graph, models=models, seed=seed, batches=True, baselines=False) for seed in seeds(graph, count)
    ]
    return [
        name,
        f"{np.mean([quality(run) for run in runs]):.1f}",
        f"{sum(map(has_head, runs))} of {len(runs)}",
    ]


def on_published_splits(name: str, models: str, count: int | None) -> list[str]:
    graph, runs = read(name), []
    with np.load(data(FILES[name])) as file:
        masks = [file[f"{part}_masks"] for part in ("train", "val", "test")]
    for seed in range(count or 3):
        split = Split(*(np.flatnonzero(mask[seed]) for mask in masks))
        trained = train(graph, models=models, seed=seed, split=split, baselines=False)
        runs.append([quality(trained, model) for model in ("teacher", "student", "served")])
    return [name, *(f"{column.mean():.1f} ± {column.std():.1f}" for column in np.array(runs).T)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--published", action="store_true")
    parser.add_argument("--batches", action="store_true")
    parser.add_argument("--seeds", type=int)
    options = parser.parse_args()
    if options.published:
        measure, names = on_published_splits, HETEROPHILOUS[:2]
        header = ["Graph", "Teacher", "Student alone", "Served"]
    elif options.batches:
        measure, names = in_batches, (*HETEROPHILOUS, *TABLES, *BENCHMARKS)
        header = ["Graph", "auto in mini-batches", "Learned head"]
    else:
        measure, names = against_alternatives, (*HETEROPHILOUS, *TABLES, *BENCHMARKS, "physics")
        header = ["Graph", "MLP", "Trees", "dlpmmr", "auto", "Over the best of those"]
        header += ["Trees + neighbor means", "auto's teacher", "Learned head"]
    rows = []
    for name in options.names or names:
        began = time.process_time()
        with tempfile.TemporaryDirectory() as models:
            rows.append(measure(name, models, options.seeds))
        print(*rows[-1], f"({time.process_time() - began:.0f} s of CPU)", file=sys.stderr, flush=True)
    print(markdown(header, rows))


if __name__ == "__main__":
    main()
