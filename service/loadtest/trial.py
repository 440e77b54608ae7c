"""One run at one rate, summarised and judged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...core.errors import InputError
from .generator import Load, Recording, generate
from .pool import CLOSED, NOT_HTTP, NOT_SENT, TIMED_OUT
from .target import Target

PERCENTILES = {"p50": 50, "p75": 75, "p90": 90, "p95": 95, "p99": 99, "p99.9": 99.9, "max": 100}
FAILURES = {
    TIMED_OUT: "timed out",
    NOT_SENT: "got no connection",
    CLOSED: "connection closed",
    NOT_HTTP: "answer was not HTTP",
}
TIMELINE_STEPS = 50

# The generator is the bottleneck past either share.
BUSY_SHARE = 0.9  # of its time, spent sending and receiving
LATE_SHARE = 0.25  # of the latency at p50 or p99, matched by its own lateness


@dataclass(frozen=True)
class Limits:
    p99_ms: float | None = None
    error_percent: float = 0

    def __post_init__(self) -> None:
        if self.p99_ms is not None and not self.p99_ms > 0:
            raise InputError(f"the p99 limit is {self.p99_ms:g} ms; expected a number above 0")
        if not 0 <= self.error_percent < 100:
            raise InputError(f"the error limit is {self.error_percent:g}%; expected at least 0 and under 100")


@dataclass(frozen=True)
class Failure:
    kind: str
    count: int
    example: str | None


@dataclass(frozen=True)
class Moment:
    """The requests that were due in one slice of the run."""

    second: float
    latency_ms: dict[str, float]
    errors: int


@dataclass(frozen=True)
class Trial:
    load: Load
    requests: int
    throughput: float  # 200s a second that arrived during the duration
    latency_ms: dict[str, float]  # by percentile; empty if every request failed at once
    errors: list[Failure]
    waited_for_connection: int
    generator_late_ms: dict[str, float]
    generator_busy: float
    generator_bottleneck: str | None  # why the figures say more about the generator than the server
    missed: list[str]  # each limit that was missed, in words
    timeline: list[Moment]


def run_trial(target: Target, bodies: Sequence[bytes], load: Load, limits: Limits) -> Trial:
    return summarise(generate(target, bodies, load), load, limits)


def summarise(recording: Recording, load: Load, limits: Limits) -> Trial:
    counted = slice(int(np.searchsorted(recording.due, 0)), None)
    due, outcome = recording.due[counted], recording.outcome[counted]
    elapsed = recording.ended[counted] - due
    failed = outcome != 200
    # A quick refusal would flatter the percentiles, and so would leaving out a request that was given up on.
    timed = np.isin(outcome, [200, TIMED_OUT, NOT_SENT])
    latency = _percentiles_ms(elapsed[timed])
    late = _percentiles_ms(recording.noticed[counted] - due)
    busy = min(recording.busy_s / load.duration_s, 1)
    in_time = (recording.outcome == 200) & (recording.ended >= 0) & (recording.ended <= load.duration_s)

    missed = []
    if limits.p99_ms is not None and latency and latency["p99"] > limits.p99_ms:
        missed.append(f"p99 is {latency['p99']:,.3f} ms, over the limit of {limits.p99_ms:g} ms")
    if (percent := 100 * failed.sum() / len(due)) > limits.error_percent:
        missed.append(f"{percent:.3g}% of requests failed, over the limit of {limits.error_percent:g}%")

    seconds = np.linspace(0, load.duration_s, TIMELINE_STEPS + 1)
    edges = np.searchsorted(due, seconds)
    return Trial(
        load=load,
        requests=len(due),
        throughput=float(in_time.sum() / load.duration_s),
        latency_ms=latency,
        errors=[
            Failure(FAILURES.get(code, f"HTTP {code}"), int(count), recording.examples.get(code))
            for code, count in zip(*np.unique(outcome[failed], return_counts=True), strict=True)
        ],
        waited_for_connection=recording.waited,
        generator_late_ms=late,
        generator_busy=round(busy, 3),
        generator_bottleneck=_bottleneck(latency, late, busy),
        missed=missed,
        timeline=[
            Moment(round(float(second), 6), _percentiles_ms(elapsed[a:b][timed[a:b]]), int(failed[a:b].sum()))
            for second, a, b in zip(seconds, edges, edges[1:], strict=False)
        ],
    )


def _percentiles_ms(seconds: NDArray[np.float64]) -> dict[str, float]:
    if not len(seconds):
        return {}
    # Never interpolated, so each is a latency that some request had.
    values = np.percentile(seconds, list(PERCENTILES.values()), method="inverted_cdf")
    return {name: round(float(value) * 1e3, 4) for name, value in zip(PERCENTILES, values, strict=True)}


def _bottleneck(latency: dict[str, float], late: dict[str, float], busy: float) -> str | None:
    if busy > BUSY_SHARE:
        return f"it was busy {busy:.0%} of the time"
    for name in ("p50", "p99") if latency else ():
        if late[name] > LATE_SHARE * latency[name]:
            return f"it ran {late[name]:,.3f} ms late at {name}, against a latency of {latency[name]:,.3f} ms"
    return None
