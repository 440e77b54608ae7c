"""Time and peak memory to read and encode a large generated pair of CSV files.

    python benchmarks/read_tables.py [--nodes 1000000] [--edges 10000000] [--keep FOLDER]

The nodes have string ids and 20 mixed columns. Reading runs in a fresh process, whose start is counted.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl


def mixed_nodes(count: int) -> pl.DataFrame:
    """12 numbers (3 with blanks), 4 categories, 2 booleans, a timestamp and an 8-word text."""
    rng = np.random.default_rng(0)

    def named(prefix: str, numbers: np.ndarray) -> pl.Series:
        return prefix + pl.Series(numbers).cast(pl.String)

    columns = {"id": named("item-", rng.permutation(count))}
    for index in range(12):
        numbers = rng.lognormal(3, 1, count).round(index % 4)
        blank = rng.random(count) < (0.1 if index < 3 else 0)
        columns[f"number_{index}"] = pl.Series(np.where(blank, np.nan, numbers), nan_to_null=True)
    for size in (3, 10, 30, 100):
        columns[f"category_{size}"] = named("Kind ", rng.integers(size, size=count))
    for index in range(2):
        columns[f"flag_{index}"] = pl.Series(rng.random(count) < 0.5)
    seconds = pl.Series(rng.integers(1.6e9, 1.7e9, count))
    columns["created"] = pl.from_epoch(seconds).dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    words = [named("word", rng.zipf(1.3, count) % 50_000) for _ in range(8)]
    columns["title"] = pl.select(pl.concat_str(words, separator=" ")).to_series()
    columns["label"] = named("class ", rng.integers(8, size=count))
    return pl.DataFrame(columns)


def random_edges(ids: pl.Series, count: int) -> pl.DataFrame:
    source, target = np.random.default_rng(1).integers(len(ids), size=(2, count))
    return pl.DataFrame({"source": ids.gather(source), "target": ids.gather(target)})


def read(folder: Path) -> None:
    from onehop.training.tables import TableOptions, read_tables

    graph = read_tables(folder / "nodes.csv", folder / "edges.csv", TableOptions("label"))
    # Unlike getrusage, this leaves out what the parent held when it started this process.
    status = Path("/proc/self/status")
    peak = int(status.read_text().partition("VmHWM:")[2].split()[0]) if status.exists() else None
    peak = 1024 * peak if peak else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{len(graph.ids):,} nodes, {graph.schema.width:,} inputs, {graph.adjacency.nnz // 2:,} edges")
    print(f"peak memory {peak / 1e9:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--keep", type=Path, help="write the files here, or reuse those that are here")
    parser.add_argument("--read", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.read:
        return read(options.read)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        files = [folder / "nodes.csv", folder / "edges.csv"]
        if not any(file.exists() for file in files):
            nodes = mixed_nodes(options.nodes)
            nodes.write_csv(files[0])
            random_edges(nodes["id"], options.edges).write_csv(files[1])
        started = time.perf_counter()
        subprocess.run([sys.executable, __file__, "--read", str(folder)], check=True)
        size = sum(file.stat().st_size for file in files)
        print(f"{time.perf_counter() - started:.1f} s for {size / 1e6:,.0f} MB of CSV")


if __name__ == "__main__":
    main()
