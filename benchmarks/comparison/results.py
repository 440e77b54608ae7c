"""A run's figures, as results.json holds them, and the targets that they are held to."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import Any

Results = dict[str, Any]


@dataclass(frozen=True)
class Figures:
    """One server on one workload: medians over the rounds. Times are in microseconds."""

    name: str
    role: str
    per_second: float
    slowest: float
    fastest: float
    p50: float
    """At one connection, as is `p99`."""
    p99: float
    loaded_p50: float
    loaded_p99: float
    cpu: float
    """The server's processor time for each request, under load."""
    settings: str
    lone_settings: str


@dataclass(frozen=True)
class Verdict:
    workload: str
    measure: str
    ours: float
    against: str
    theirs: float
    least: float | None = None
    most: float | None = None

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def met(self) -> bool | None:
        """None where there is no target."""
        if self.least is not None:
            return self.ratio >= self.least
        return None if self.most is None else self.ratio <= self.most


_TIMES_THE_RATE = {"cora-dense": 3, "batch-binary": 1, "computers": 20, "mutag": 3}
_USUAL_TIMES_THE_RATE = 2
_SHARE_OF_LATENCY = {"cora-dense": 0.5}
_SHARE_OF_FLOOR = {"cora-id": 0.6}
_HUBS_TIMES_THE_MEDIAN = 4
RATE, P50, P99 = "Requests/s", "p50, µs", "p99, µs"


def figures(results: Results, workload: str) -> list[Figures]:
    """Fastest first."""
    found = []
    for key, server in results["servers"].items():
        pair = [each for each in results["series"] if (each["server"], each["workload"]) == (key, workload)]
        if not pair:
            continue
        lone, loaded = sorted(pair, key=lambda each: each["connections"])
        rates = [run["requests"] / run["seconds"] for run in loaded["runs"]]
        found.append(
            Figures(
                server["name"],
                server["role"],
                median(rates),
                min(rates),
                max(rates),
                *_latency(lone),
                *_latency(loaded),
                median(run["cpu_s"] / run["requests"] * 1e6 for run in loaded["runs"]),
                loaded["settings"],
                lone["settings"],
            )
        )
    return sorted(found, key=lambda each: -each.per_second)


def verdicts(results: Results) -> Iterator[Verdict]:
    """Each measure is held against the peer that is best at that measure."""
    for key in results["workloads"]:
        ours, peers = _of_role(results, key, "onehop"), _of_role(results, key, "peer")
        if not ours:
            continue
        (us,) = ours
        if peers:
            times = _TIMES_THE_RATE.get(key, _USUAL_TIMES_THE_RATE)
            yield Verdict(key, RATE, us.per_second, peers[0].name, peers[0].per_second, least=times)
            best = min(peers, key=lambda each: each.p50)
            yield Verdict(key, P50, us.p50, best.name, best.p50, most=_SHARE_OF_LATENCY.get(key))
            best = min(peers, key=lambda each: each.p99)
            yield Verdict(key, P99, us.p99, best.name, best.p99, most=_SHARE_OF_LATENCY.get(key))
        for floor in _of_role(results, key, "floor") if key in _SHARE_OF_FLOOR else ():
            yield Verdict(key, RATE, us.per_second, floor.name, floor.per_second, least=_SHARE_OF_FLOOR[key])
        for usual in _of_role(results, "dense", "onehop") if key == "hubs" else ():
            yield Verdict(
                key, P50, us.p50, "OneHop, an ordinary node", usual.p50, most=_HUBS_TIMES_THE_MEDIAN
            )


def _of_role(results: Results, workload: str, role: str) -> list[Figures]:
    return [each for each in figures(results, workload) if each.role == role]


def _latency(series: dict[str, Any]) -> tuple[float, float]:
    return median(run["p50_us"] for run in series["runs"]), median(run["p99_us"] for run in series["runs"])
