"""OneHop against other model servers, in one run.

    python benchmarks/compare.py
    python benchmarks/compare.py --servers onehop orjson floor --workloads cora-dense cora-id

The first run installs each peer in its own environment and trains the models, all under --cache; delete a
model's folder there to train it anew. That run's start-up times include filling Python's and Numba's caches.

The measuring is done in a network namespace that has only loopback, with every server on one core and wrk on
another. Peers run the bundle's ONNX file, with no neighbors, no metrics and no logs, while OneHop runs as it
comes. Each server's answers are checked first, a short probe picks its best settings for each workload, and
then all take turns. Any status but 200 ends the run.

Needs Linux, wrk, unshare, ip, the `dev` and `train` extras, and MUTAG.zip in $ONEHOP_DATA/tu.
"""

import argparse
import json
import os
import shlex
import signal
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

from comparison import contest, environments, plot, tables
from comparison.entrants import ENTRANTS, Entrant
from comparison.workloads import Workload, workloads
from harness import CACHE, CLIENT_CORE

from onehop.core import OneHopError

_ISOLATED = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def measure(
    entrants: dict[str, Entrant], chosen: list[Workload], options: argparse.Namespace
) -> dict[str, Any]:
    cores, started = len(os.sched_getaffinity(0)), time.perf_counter()
    os.sched_setaffinity(0, {CLIENT_CORE})
    costs, series = contest.hold(entrants, chosen, options.cache, options.seconds, options.rounds)
    processor = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0].strip("\t: ")
    command = ["python", "benchmarks/compare.py"]
    for name in ("servers", "workloads"):
        if given := getattr(options, name):
            command += [f"--{name}", *given]
    return {
        "command": shlex.join(command),
        "hardware": options.hardware or f"{cores} cores of {processor or os.uname().machine}",
        "seconds": options.seconds,
        "rounds": options.rounds,
        "took_s": round(time.perf_counter() - started),
        "workloads": {
            each.key: {"title": each.title, "connections": each.connections, "model": each.subject.describe()}
            for each in chosen
        },
        "servers": {
            key: {"name": each.name, "role": each.role, "versions": _versions(each), **costs[key]}
            for key, each in entrants.items()
        },
        "series": series,
    }


def _versions(entrant: Entrant) -> dict[str, str]:
    if entrant.environment is None:
        return {name: version(name) for name in entrant.packages}
    pins = dict(line.split("==") for line in environments.pins_of(entrant.environment).splitlines()[1:])
    return {name: pins[name] for name in entrant.packages}


def publish(results: dict[str, Any], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    (folder / "README.md").write_text(tables.page(results))
    plot.plot_headline(results, folder / "headline.png")
    plot.plot_workloads(results, folder / "workloads.png")
    print(f"{tables.summary(results)}\n\nEvery figure, and the plots, are in {folder}")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name, choices in (("--servers", ENTRANTS), ("--workloads", workloads(CACHE))):
        parser.add_argument(name, nargs="+", choices=list(choices), metavar="NAME", help=", ".join(choices))
    parser.add_argument("--seconds", type=float, default=0.2, help="of each run of wrk (%(default)s)")
    parser.add_argument("--rounds", type=int, default=7, help="(%(default)s)")
    parser.add_argument("--out", type=Path, default=Path("results/peers"), help="(%(default)s)")
    parser.add_argument("--cache", type=Path, default=CACHE, help="(%(default)s)")
    parser.add_argument("--hardware", help="how the results name this machine")
    parser.add_argument("--prepare", action="store_true", help="only install and train")
    parser.add_argument("--redraw", action="store_true", help="only rewrite --out from its results.json")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.rounds < 1 or not 0.1 <= options.seconds <= 600:
        parser.error("expected at least one round, and from 0.1 to 600 seconds")
    options.cache = options.cache.absolute()
    return options


def main() -> None:
    options = parse()
    if options.redraw:
        return publish(json.loads((options.out / "results.json").read_text()), options.out)
    known = workloads(options.cache)
    chosen = [known[key] for key in dict.fromkeys(options.workloads or known)]
    entrants = {key: ENTRANTS[key] for key in options.servers or ENTRANTS if ENTRANTS[key].share_of(chosen)}
    chosen = [each for each in chosen if any(entrant.share_of([each]) for entrant in entrants.values())]
    if not chosen:
        sys.exit("None of these servers takes any of these workloads.")
    if options.isolated:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))  # So that the servers are stopped too.
        return publish(measure(entrants, chosen, options), options.out)
    for entrant in entrants.values():
        if entrant.environment:
            environments.install(entrant.environment, options.cache)
    for workload in chosen:
        try:
            workload.subject.prepare()
        except OneHopError as error:
            sys.exit(f"{workload.key}: {error}")
    if not options.prepare:
        os.execvp(_ISOLATED[0], [*_ISOLATED, sys.executable, *sys.argv, "--isolated"])


if __name__ == "__main__":
    main()
