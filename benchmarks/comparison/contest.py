"""Starting the servers, checking their answers, finding their best settings, and timing them in turns."""

import sys
import tempfile
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import numpy as np
import psutil
from harness import JSON, Run, Server, serve, wrk

from .entrants import Entrant, Setup
from .expected import CHECKED, TOLERANCE
from .wire import Call
from .workloads import Workload

_PROBE_S, _GRACE_S = 0.2, 4
_FEWEST, _LONGEST_S = 10, 5
_STARTING = (400, 404, 503)
"""Some servers listen before they know their models."""


@dataclass(frozen=True)
class _Run(Run):
    cpu_s: float
    """Of all the server's processes. Well under `seconds`, it shows a server that was not the bottleneck."""


@dataclass(frozen=True)
class _Way:
    """One running server, and one of its ways to take a workload."""

    entrant: Entrant
    workload: Workload
    server: Server
    call: Call
    settings: str

    def time(self, connections: int, seconds: float) -> _Run:
        """A slow server gets longer, or the requests still open at the end would count against it."""
        url, bodies, headers = self.server.url + self.call.path, self.call.bodies, self.call.headers
        before = _cpu_s(self.server)
        with _awake(self.server):
            run = wrk(url, bodies, connections=connections, seconds=seconds, headers=headers, check=False)
            self._ask(bodies[0])  # It queues behind whatever wrk left unanswered.
        if run.failed or (not run.requests and seconds >= _LONGEST_S):
            sys.exit(f"{self}: {run.failed} failures and {run.requests} answers in {run.seconds:.1f} s")
        if run.requests < max(_FEWEST, 2 * connections) and seconds < _LONGEST_S:
            return self.time(connections, 3 * seconds)
        return _Run(**asdict(run), cpu_s=round(_cpu_s(self.server) - before, 2))

    def check(self) -> None:
        with _awake(self.server):
            answers = [self._ask(body) for body in self.call.bodies[:CHECKED]]
        if self.entrant.must_answer is not None:
            found = np.concatenate([self.call.read(*answer).ravel() for answer in answers])
            if problem := disagreement(found, self.entrant.must_answer(self.workload).ravel()):
                sys.exit(f"{self}: {problem}")

    def _ask(self, body: bytes) -> tuple[bytes, Any]:
        request = Request(self.server.url + self.call.path, body, {**JSON, **self.call.headers})
        try:
            with urlopen(request, timeout=60) as response:
                return response.read(), response.headers
        except HTTPError as error:
            sys.exit(f"{self}: status {error.code}, {error.read()[:500]!r}")

    def __str__(self) -> str:
        return f"{self.entrant.name} on {self.workload.key}" + f" ({self.settings})" * bool(self.settings)


@dataclass
class _Series:
    """An entrant's runs of one workload at one number of connections, with its best way for that."""

    key: str
    way: _Way
    connections: int
    probes: dict[str, dict[str, Any]]
    runs: list[_Run] = field(default_factory=list)


def disagreement(found: np.ndarray, expected: np.ndarray) -> str | None:
    if found.shape != expected.shape:
        return f"found {found.size} probabilities, expected {expected.size}"
    gap = np.abs(found - expected).max()
    return None if gap <= TOLERANCE else f"its probabilities differ from the model's by {gap:.2g}"


def hold(
    entrants: Mapping[str, Entrant], workloads: Sequence[Workload], cache: Path, seconds: float, rounds: int
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Each entrant's start-up and memory, and every series of runs."""
    series: list[_Series] = []
    firsts: dict[str, Server] = {}
    with _fleet() as start:
        for key, entrant in entrants.items():
            print(f"Starting and probing {entrant.name}", file=sys.stderr)
            ways: dict[Workload, list[_Way]] = {}
            for setup in entrant.setups(entrant.share_of(workloads), entrant.python(cache)):
                server = start(setup)
                firsts.setdefault(key, server)
                for workload, calls in setup.calls.items():
                    for call in calls:
                        settings = ", ".join(filter(None, [setup.note, call.note]))
                        way = _Way(entrant, workload, server, call, settings)
                        way.check()
                        ways.setdefault(workload, []).append(way)
            for workload, choices in ways.items():
                series += [_best(key, choices, count, seconds) for count in (workload.connections, 1)]

        series.sort(key=lambda each: (workloads.index(each.way.workload), each.connections))
        for number in range(rounds):
            print(f"Round {number + 1} of {rounds}", file=sys.stderr)
            for each in series:
                each.runs.append(each.way.time(each.connections, seconds))
        costs = {
            key: {
                "first_answer_s": server.first_answer_s,
                "resident_mb": sum(process.memory_info().rss for process in _processes(server)) / 1e6,
                "processes": len(_processes(server)),
            }
            for key, server in firsts.items()
        }
    return costs, [
        {
            "server": each.key,
            "workload": each.way.workload.key,
            "connections": each.connections,
            "settings": each.way.settings,
            "probes": each.probes,
            "runs": list(map(asdict, each.runs)),
        }
        for each in series
    ]


def _best(key: str, ways: list[_Way], connections: int, seconds: float) -> _Series:
    """The most requests under load, and the lowest median alone. The first probe is also the warm-up."""
    if len(ways) == 1 and connections == 1:
        return _Series(key, ways[0], connections, {})
    runs = [way.time(connections, min(seconds, _PROBE_S)) for way in ways]
    costs = [run.p50_us if connections == 1 else -run.per_second for run in runs]
    probes = {way.settings: asdict(run) for way, run in zip(ways, runs, strict=True)}
    return _Series(key, ways[costs.index(min(costs))], connections, probes)


@contextmanager
def _fleet() -> Generator[Callable[[Setup], Server]]:
    """Gives what starts a server. Each sleeps but for its turns, since some poll while idle."""
    servers: list[Server] = []

    def start(setup: Setup) -> Server:
        call, folder = next(iter(setup.calls.values()))[0], stack.enter_context(tempfile.TemporaryDirectory())
        probe: dict[str, Any] = {"probe": call.bodies[0], "path": call.path, "headers": call.headers}
        env = {**setup.env, "TMPDIR": folder, "BENTOML_HOME": folder}
        starting = serve(setup.command, env=env, not_yet=_STARTING, cwd=Path(folder), **probe)
        servers.append(stack.enter_context(starting))
        _signal(_processes(servers[-1]), "suspend")
        return servers[-1]

    with ExitStack() as stack:
        try:
            yield start
        finally:
            _stop(servers)


def _stop(servers: Sequence[Server]) -> None:
    """All at once, and soon by force: left to themselves, some take half a minute."""
    families = [_processes(server) for server in servers]
    everyone = [process for family in families for process in family]
    _signal(everyone, "resume")
    _signal([family[0] for family in families], "terminate")
    for process in psutil.wait_procs(everyone, _GRACE_S)[1]:
        with suppress(psutil.NoSuchProcess):
            # Python's tracker ends by itself, once it has removed the semaphores that the others leave.
            if "resource_tracker" not in " ".join(process.cmdline()):
                process.kill()


@contextmanager
def _awake(server: Server) -> Generator[None]:
    _signal(_processes(server), "resume")
    yield
    _signal(_processes(server), "suspend")


def _processes(server: Server) -> list[psutil.Process]:
    root = psutil.Process(server.pid)
    return [root, *root.children(recursive=True)]


def _cpu_s(server: Server) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in _processes(server))


def _signal(processes: Sequence[psutil.Process], action: str) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            getattr(process, action)()
