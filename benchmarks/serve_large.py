"""Serving a generated graph of 10 million nodes against one of 10,000, with the same student.

    python benchmarks/serve_large.py [--nodes 10000000] [--build-only]

Both graphs have power-law degrees, ten edges a node, 100 features, 40 classes and text ids. The student is
trained on the small one, since its answers don't matter here. The bundles are kept for later runs: the large
one takes 9 GB of disk, and 12 GB of memory to build. The first server starts with none of its bundle in the
system's file cache.
"""

import argparse
import os
import random
import shutil
import time
from pathlib import Path
from statistics import median

import orjson
import psutil
from harness import CACHE, CLIENT_CORE, SERVER_CORE, Server, markdown, onehop_serve, serve, wrk
from large_graph import generate

from onehop.core.bundle import Bundle, read_manifest
from onehop.core.packing import Contents, write_bundle
from onehop.core.repository import publish, staging
from onehop.core.strings import Strings

SMALL, EDGES_A_NODE, ASKED = 10_000, 10, 200_000


def name(row: int) -> str:
    return f"account-{row:08}"


def repository(nodes: int) -> Path:
    models = CACHE / "large" / str(nodes)
    if (models / "large/1").exists():
        return models
    x, adjacency, labels = generate(nodes, EDGES_A_NODE * nodes)
    ids = Strings.of(map(name, range(nodes)))
    if nodes == SMALL:
        from onehop.core.encoding import FeatureSchema
        from onehop.training import train
        from onehop.training.graph import Graph

        classes = [f"class {label}" for label in range(labels.max() + 1)]
        graph = Graph(ids, x, adjacency, labels, classes, FeatureSchema(width=x.shape[1]))
        train(graph, name="large", models=models, baselines=False)
        return models
    trained = repository(SMALL) / "large/1"
    with staging(models, "large") as folder:
        for file in trained.glob("*.onnx"):
            shutil.copy(file, folder)
        write_bundle(folder, read_manifest(trained), Contents(ids, x, adjacency, labels))
        publish(folder)
    return models


def requests(nodes: int) -> dict[str, list[bytes]]:
    """For random nodes, and so many that few of their neighbors are in the processor's cache."""
    rng = random.Random(0)
    ids = [name(rng.randrange(nodes)) for _ in range(ASKED)]
    vectors = [[round(rng.gauss(), 4) for _ in range(100)] for _ in range(100)]
    return {
        "id and features": [orjson.dumps({"id": each, "features": rng.choice(vectors)}) for each in ids],
        "id alone": [orjson.dumps({"id": each}) for each in ids],
    }


def settle(server: Server) -> float:
    """Seconds until the server is idle, having checked its large files in the background."""
    began, root = time.perf_counter(), psutil.Process(server.pid)
    processes = [root, *root.children(recursive=True)]
    while sum(process.cpu_percent(0.2) for process in processes) > 10:
        pass
    return time.perf_counter() - began


def measure(nodes: int) -> dict[str, float]:
    models, bodies = repository(nodes), requests(nodes)
    first, figures = bodies["id and features"], {}
    for path in (models / "large/1").iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    with serve(onehop_serve(models), probe=first[0]) as server:
        began, url = time.perf_counter(), server.url + "/predict"
        figures["First answer, s"] = server.first_answer_s
        figures["p50 in the first second, µs"] = wrk(url, first, connections=1, seconds=1).p50_us
        settle(server)
        figures["Until idle, every file checked, s"] = time.perf_counter() - began
        for shape, each in bodies.items():
            runs = [wrk(url, each[part::3], connections=1, seconds=0.9) for part in range(3)]
            figures[f"p50, {shape}, µs"] = median(run.p50_us for run in runs)
        figures["Requests/s, id and features"] = wrk(url, first, connections=32, seconds=1).per_second
    with serve(
        onehop_serve(models, "--workers", "2"), probe=first[0], cores={SERVER_CORE, CLIENT_CORE}
    ) as server:
        settle(server)
        wrk(server.url + "/predict", first, connections=32, seconds=1)
        workers = psutil.Process(server.pid).children()
        figures["A worker's private memory, MB"] = max(map(private_mb, workers))
    return figures


def private_mb(process: psutil.Process) -> float:
    """Its heap and its page tables. The bundle's pages belong to the system's file cache."""
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    status = dict(line.split()[:2] for line in lines if " kB" in line)
    return (int(status["RssAnon:"]) + int(status["VmPTE:"])) * 1024 / 1e6


def sizes(nodes: int) -> str:
    bundle = Bundle(repository(nodes) / "large/1")
    files = {name: record.size for name, record in bundle.manifest.files.items() if name.endswith(".npy")}
    edge = files.pop("incoming.indices.npy") / (EDGES_A_NODE * nodes)
    cold, node = files["features.npy"] / nodes, sum(files.values()) / nodes
    return (
        f"A node takes {node:.0f} bytes, of which {cold:.0f} are features that no prediction reads; an edge "
        f"takes {edge:.0f}. A billion edges and 100 million nodes would take {(node / 10 + edge):.0f} GB of "
        f"disk, and {((node - cold) / 10 + edge):.0f} GB of file cache to be served from memory."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int, default=10_000_000)
    parser.add_argument("--build-only", action="store_true")
    options = parser.parse_args()
    repository(options.nodes)
    if options.build_only:
        return
    small, large = measure(SMALL), measure(options.nodes)
    rows = [
        [
            title,
            *(f"{each:,.{0 if each > 20 else 1}f}" for each in (value, large[title])),
            f"{large[title] / value:.2f}",
        ]
        for title, value in small.items()
    ]
    print(markdown(["", f"{SMALL:,} nodes", f"{options.nodes:,} nodes", "Ratio"], rows))
    print(f"\n{sizes(options.nodes)}")


if __name__ == "__main__":
    main()
