"""The server's memory and state through a long mix of reads, writes, errors and model swaps.

    python benchmarks/soak.py

On the example model. Ever-new nodes arrive with edges and leave a thousand arrivals later, so the graph keeps
its size while its history grows. A new version of the model is published every minute.
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
import time
from contextlib import closing
from http.client import HTTPConnection
from itertools import count
from pathlib import Path

from harness import JSON, markdown, onehop_serve, serve

from onehop.core.repository import find_bundle, find_models

ROUNDS_A_SECOND = 250
VISITORS = 1000


def call(connection: HTTPConnection, path: str, body: object = None, status: int = 200) -> bytes:
    connection.request("GET" if body is None else "POST", path, body and json.dumps(body).encode(), JSON)
    response = connection.getresponse()
    answer = response.read()
    if response.status != status:
        sys.exit(f"{path} answered {response.status}: {answer!r}")
    return answer


def one_round(connection: HTTPConnection, number: int, nodes: list[dict], classes: list[str]) -> None:
    chance, visitor = random.Random(number), f"visitor-{number}"
    node, other = chance.sample(nodes, 2)
    update = {
        "nodes": [
            {"id": visitor, "features": node["features"]},
            {"id": other["id"], "label": chance.choice(classes)},
        ],
        "add_edges": [[visitor, node["id"]], [visitor, other["id"], 2]],
        "remove_nodes": [f"visitor-{number - VISITORS}"],
    }
    call(connection, "/graph/updates", update)
    for request in ({"id": visitor, "explain": True}, {"id": node["id"]}, other):
        call(connection, "/predict", request)
    if number % 50 == 0:
        call(connection, "/predict", {"nodes": chance.sample(nodes, chance.randint(2, len(nodes)))})
        call(connection, "/predict", {"id": f"nobody-{number}"}, 404)
        call(connection, f"/graph/nodes/{visitor}")
        call(connection, "/metrics")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=int, default=10)
    minutes, rows = parser.parse_args().minutes, []
    with tempfile.TemporaryDirectory() as scratch:
        models, state = Path(scratch, "models"), Path(scratch, "state")
        example = find_bundle(find_models(models)["example"])
        shutil.copytree(example, models / "shop/1")
        with (
            serve(onehop_serve(models, "--state", str(state))) as server,
            closing(HTTPConnection(server.url.removeprefix("http://"))) as connection,
        ):
            nodes = json.loads(call(connection, "/models/shop/samples?count=300"))["nodes"]
            classes = json.loads(call(connection, "/models/shop"))["classes"]
            began = time.monotonic()
            for number in count():
                time.sleep(max(0, began + number / ROUNDS_A_SECOND - time.monotonic()))
                one_round(connection, number, nodes, classes)
                if time.monotonic() - began > 60 * (len(rows) + 1):
                    stored = sum(path.stat().st_size for path in state.glob("*/*")) / 1e6
                    rows.append(
                        [len(rows) + 1, f"{number:,}", f"{server.resident_mb():.1f}", f"{stored:.1f}"]
                    )
                    if len(rows) == minutes:
                        break
                    shutil.copytree(example, models / "shop/new").rename(models / f"shop/{len(rows) + 1}")
    print(markdown(["Minute", "Writes", "Resident, MB", "State folder, MB"], rows))


if __name__ == "__main__":
    main()
