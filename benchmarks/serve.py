"""OneHop's /predict against hand-written FastAPI servers on the same ONNX file.

    python benchmarks/serve.py

Each server runs on one core and wrk on another, rotating through every Cora node as dense JSON with its
id. The servers take turns in short rounds, so that noise hits all alike, and each figure is the median
over the rounds. Needs wrk, and the `train` extra to read Cora and distil a model from it.
"""

import argparse
import json
import sys
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from urllib.request import Request, urlopen

from cora import cora_bodies, cora_models
from harness import JSON, Server, markdown, onehop_serve, serve, wrk

from onehop.core.repository import find_bundle

CONNECTIONS = 32


@dataclass
class Entrant:
    name: str
    command: list[str]
    env: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    per_second: list[float] = field(default_factory=list)
    p50_us: list[int] = field(default_factory=list)


def onehops(models: Path) -> list[Entrant]:
    command = onehop_serve(models)
    keys = {"ONEHOP_READ_KEY": "r" * 32, "ONEHOP_WRITE_KEY": "w" * 32}
    return [
        Entrant("OneHop", command),
        Entrant("OneHop, keys on", command, keys, {"Authorization": f"Bearer {keys['ONEHOP_READ_KEY']}"}),
        Entrant("OneHop, metrics off", command, {"ONEHOP_METRICS": "0"}),
    ]


def peers(bundle: Path) -> list[Entrant]:
    uvicorn = [sys.executable, "-m", "uvicorn", "--app-dir", str(Path(__file__).parent)]
    uvicorn += ["--host", "127.0.0.1", "--port", "{port}", "--loop", "uvloop", "--http", "httptools"]
    uvicorn += ["--no-access-log", "--no-proxy-headers", "--no-server-header", "--no-date-header"]
    env = {"BUNDLE": str(bundle)}
    return [
        Entrant("FastAPI, orjson, no validation", [*uvicorn, "peers:unvalidated"], env),
        Entrant("FastAPI, pydantic", [*uvicorn, "peers:validated"], env),
    ]


def check_same_model(onehop: Server, others: list[Server], body: bytes) -> None:
    """OneHop must be reading neighbors, and without them must answer as the peers do."""

    def ask(server: Server, node: dict) -> dict:
        with urlopen(Request(server.url + "/predict", json.dumps(node).encode(), JSON)) as response:
            return json.load(response)

    node = json.loads(body)
    if not ask(onehop, node)["neighbors_used"]:
        sys.exit("OneHop used no neighbors, so this model would not measure propagation")
    alone = ask(onehop, node | {"neighbors": []})["probabilities"]
    for server in others:
        theirs = ask(server, node)["probabilities"]
        if any(abs(theirs[name] - alone[name]) > 1e-4 for name in alone):
            sys.exit(f"a peer answered {theirs}, and OneHop without neighbors {alone}")


def compare(models: Path, rounds: int, seconds: int) -> str:
    bodies = cora_bodies()
    ours, theirs = onehops(models), peers(find_bundle(models / "cora"))
    entrants = ours + theirs
    with ExitStack() as stack:
        servers = [
            stack.enter_context(serve(each.command, probe=bodies[0], headers=each.headers, env=each.env))
            for each in entrants
        ]
        check_same_model(servers[0], servers[len(ours) :], bodies[0])
        for number in range(rounds):
            print(f"Round {number + 1} of {rounds}", file=sys.stderr)
            for each, server in zip(entrants, servers, strict=True):
                many, one = (
                    wrk(server.url + "/predict", bodies, connections=n, seconds=seconds, headers=each.headers)
                    for n in (CONNECTIONS, 1)
                )
                each.per_second.append(many.per_second)
                each.p50_us.append(one.p50_us)
        resident = [server.resident_mb() for server in servers]

    best_rate = max(median(peer.per_second) for peer in theirs)
    best_p50 = min(median(peer.p50_us) for peer in theirs)
    header = ["Server", f"Requests/s, {CONNECTIONS} connections (range)", "To the faster peer"]
    header += ["p50 µs, 1 connection (range)", "To the faster peer", "First answer", "Resident"]
    rows = [
        [
            each.name,
            f"{median(each.per_second):,.0f} ({min(each.per_second):,.0f}-{max(each.per_second):,.0f})",
            f"{median(each.per_second) / best_rate:.2f}x",
            f"{median(each.p50_us):,.0f} ({min(each.p50_us):,}-{max(each.p50_us):,})",
            f"{median(each.p50_us) / best_p50:.2f}x",
            f"{server.first_answer_s:.2f} s",
            f"{megabytes:.0f} MB",
        ]
        for each, server, megabytes in zip(entrants, servers, resident, strict=True)
    ]
    _, guarded, bare = (median(each.per_second) for each in ours)
    return (
        f"{markdown(header, rows)}\n\n"
        f"With keys and metrics on, OneHop answers {guarded / bare:.1%} as many requests as with neither."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", type=Path, help="a repository for `cora` alone; trained if not there")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=1, help="of each run of wrk")
    options = parser.parse_args()
    with cora_models(options.models) as models:
        print(compare(models, options.rounds, options.seconds))


if __name__ == "__main__":
    main()
