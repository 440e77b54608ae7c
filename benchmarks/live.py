"""Durable writes, and what they cost readers.

    python benchmarks/live.py

The server has one core and the clients another. Writes replace a Cora node's dense features, or add random
edges in batches; each is on the disk before it is acknowledged. Reads are Cora nodes, as dense JSON.
"""

import argparse
import json
import os
import random
import threading
import time
from collections.abc import Generator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from cora import cora_bodies, cora_models
from harness import CLIENT_CORE, JSON, markdown, onehop_serve, serve, wrk

EDGES_IN_A_BATCH = 1000
BACKGROUND_RATE = 500


@contextmanager
def steady_writes(url: str, bodies: list[bytes]) -> Generator[list[float]]:
    """Write at BACKGROUND_RATE from four connections. The list then holds the rate achieved."""
    stop, counts, achieved, began = threading.Event(), [0] * 4, [], time.perf_counter()

    def write(lane: int) -> None:
        with closing(HTTPConnection(url.removeprefix("http://"))) as connection:
            number = lane
            while not stop.wait(max(0, began + number / BACKGROUND_RATE - time.perf_counter())):
                connection.request("POST", "/graph/updates", bodies[number % len(bodies)], JSON)
                response = connection.getresponse()
                response.read()
                counts[lane] += response.status == 200
                number += len(counts)

    threads = [threading.Thread(target=write, args=(lane,)) for lane in range(len(counts))]
    for thread in threads:
        thread.start()
    try:
        yield achieved
    finally:
        stop.set()
        achieved.append(sum(counts) / (time.perf_counter() - began))
        for thread in threads:
            thread.join()


def measure(models: Path, seconds: int) -> str:
    reads = cora_bodies()
    writes = [b'{"nodes":[%b]}' % body for body in reads]
    ids, chance = [json.loads(body)["id"] for body in reads], random.Random(0)
    batches = [
        json.dumps({"add_edges": [chance.sample(ids, 2) for _ in range(EDGES_IN_A_BATCH)]}).encode()
        for _ in range(1000)
    ]
    with serve(onehop_serve(models)) as server:
        updates, predict = server.url + "/graph/updates", server.url + "/predict"
        os.sched_setaffinity(0, {CLIENT_CORE})
        rows = []
        for connections in (32, 1):
            calm, busy, rates = [], [], []
            for _ in range(3):
                calm.append(wrk(predict, reads, connections=connections, seconds=2).p99_us)
                with steady_writes(server.url, writes) as rate:
                    busy.append(wrk(predict, reads, connections=connections, seconds=2).p99_us)
                rates += rate
            rows.append(
                [
                    f"Read p99 at {connections} connection{'s' * (connections > 1)}, "
                    f"without and with {median(rates):.0f} writes/s",
                    f"{median(calm):,} and {median(busy):,} µs ({median(busy) / median(calm):.2f}x)",
                ]
            )
        nodes = wrk(updates, writes, connections=32, seconds=seconds).per_second
        edges = wrk(updates, batches, connections=4, seconds=seconds).per_second * EDGES_IN_A_BATCH
    rows[:0] = [
        ["Single-node writes/s, 32 connections", f"{nodes:,.0f}"],
        [f"Edges/s, in batches of {EDGES_IN_A_BATCH:,}", f"{edges:,.0f}"],
    ]
    return markdown(["Measure", "Result"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", type=Path, help="a repository for `cora` alone; trained if not there")
    parser.add_argument("--seconds", type=int, default=8, help="of each run of writes")
    options = parser.parse_args()
    with cora_models(options.models) as models:
        print(measure(models, options.seconds))


if __name__ == "__main__":
    main()
