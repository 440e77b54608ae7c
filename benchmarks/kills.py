"""Kill the server at random moments while it is written to, and look for lost or half-applied writes.

    python benchmarks/kills.py

Each update to the example model adds two nodes and their edge. Compaction is set to run often, so that some
kills land in it. A kill does not empty the system's cache, so this does not test a loss of power.
"""

import argparse
import json
import os
import random
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from itertools import count
from pathlib import Path

from harness import JSON, onehop_serve, serve

WRITERS = 4


def post(connection: HTTPConnection, path: str, body: object) -> dict:
    connection.request("POST", path, json.dumps(body).encode(), JSON)
    response = connection.getresponse()
    answer = json.load(response)
    if response.status != 200:
        sys.exit(f"{path} answered {response.status}: {answer}")
    return answer


def write_until_killed(address: str, prefix: str) -> tuple[list[str], str]:
    """The acknowledged updates, and the one that was under way."""
    acknowledged, name = [], ""
    with closing(HTTPConnection(address)) as connection, suppress(OSError, HTTPException, ValueError):
        for number in count():
            name = f"{prefix}-{number}"
            ends = [name, name + "'"]
            update = {"nodes": [{"id": end, "features": {}} for end in ends], "add_edges": [ends]}
            post(connection, "/graph/updates", update)
            acknowledged.append(name)
            time.sleep(0.01)
    return acknowledged, name


def parts_present(address: str, names: list[str]) -> list[int]:
    """For each update, how many of its two nodes and one edge the graph holds."""
    found = []
    with closing(HTTPConnection(address)) as connection:
        for start in range(0, len(names), 2000):
            nodes = [
                node
                for name in names[start : start + 2000]
                for node in ({"id": name, "features": {}}, {"features": {}, "neighbors": [name, name + "'"]})
            ]
            # In separate requests, since a node may also name a new one that is sent beside it.
            answers = (post(connection, "/predict", {"nodes": nodes[at::2], "top_k": 1}) for at in (0, 1))
            used = ([each["neighbors_used"] for each in answer["predictions"]] for answer in answers)
            found += map(sum, zip(*used, strict=True))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    kills, chance = parser.parse_args().kills, random.Random(0)
    acknowledged, unanswered, lost, torn = [], [], set(), set()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(WRITERS) as pool:
        options = ["--state", f"{scratch}/state", "--compact-bytes", "65536"]
        for attempt in range(kills + 1):
            with serve(["setsid", *onehop_serve(Path(scratch, "models"), *options)]) as server:
                address = server.url.removeprefix("http://")
                # The latest writes after each kill, and all of them at the end.
                checked = acknowledged if attempt == kills else acknowledged[-2000:]
                lost |= {
                    n for n, parts in zip(checked, parts_present(address, checked), strict=True) if parts < 3
                }
                torn |= {
                    n
                    for n, parts in zip(unanswered, parts_present(address, unanswered), strict=True)
                    if parts % 3
                }
                if attempt == kills:
                    break
                writers = [
                    pool.submit(write_until_killed, address, f"k{attempt}-{at}") for at in range(WRITERS)
                ]
                time.sleep(chance.uniform(0.05, 2.5))
                os.killpg(server.pid, signal.SIGKILL)
                for done, last in (writer.result() for writer in writers):
                    acknowledged += done
                    unanswered.append(last)
        compacted = Path(scratch, "state/example/snapshot.jsonl").exists()
    print(
        f"{kills} kills, {len(acknowledged):,} acknowledged updates, {len(lost)} lost; {len(torn)} of the "
        f"{len(unanswered)} under way were half applied. Compaction {'ran' if compacted else 'never ran'}."
    )
    sys.exit(bool(lost or torn))


if __name__ == "__main__":
    main()
