"""`onehop train` on a large generated graph, from starting the process to the published bundle and report.

    python benchmarks/train_large.py [--nodes N] [--edges N] [--labelled SHARE] [OPTIONS OF onehop train]

The graph is large_graph.py's, by default of a million nodes and 20 million edges.
Fails past 15 minutes or 12 GB.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import ONEHOP, markdown
from large_graph import generate, save

MOST_SECONDS, MOST_GB = 900, 12
MODELS = {
    "mlp": "Plain MLP",
    "trees": "Trees",
    "neighbor_trees": "Trees + neighbor means",
    "teacher": "Teacher",
    "served": "Served",
}


def write(path: Path, nodes: int, edges: int, labelled: float) -> None:
    x, adjacency, labels = generate(nodes, edges)
    labels[np.random.default_rng(0).random(nodes) >= labelled] = -1
    save(path, x, adjacency, labels)


def timed(command: list) -> float:
    """Its lines go to stderr, each with the time at which it came."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            print(f"{time.perf_counter() - started:5.0f} s  {line}", end="", file=sys.stderr, flush=True)
    if process.returncode:
        sys.exit(process.returncode)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, allow_abbrev=False, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--edges", type=int, default=20_000_000)
    parser.add_argument("--labelled", type=float, default=1.0, help="the share of nodes with a label")
    own, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "large.npz")
        write(file, own.nodes, own.edges, own.labelled)
        seconds = timed([ONEHOP, "train", "--dataset", file, "--models", folder, *options])
        report = json.loads(Path(folder, "large", "1", "report.json").read_text())["models"]
    memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    parts = {title: report[model]["all"] for model, title in MODELS.items() if model in report}
    parts["Served, hidden nodes"] = report["served"]["hidden"]
    row = [f"{own.nodes:,}", f"{own.edges:,}", f"{own.labelled:.0%}", f"{seconds:.0f} s", f"{memory:.1f} GB"]
    row += [f"{part['overall']['accuracy']:.1%}" for part in parts.values()]
    print(markdown(["Nodes", "Edges", "Labelled", "Time", "Peak memory", *parts], [row]))
    if seconds > MOST_SECONDS or memory > MOST_GB:
        sys.exit(f"Over {MOST_SECONDS} s or {MOST_GB} GB")


if __name__ == "__main__":
    main()
