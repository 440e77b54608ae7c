"""Sends requests on a schedule that the server cannot slow down, and records what became of each."""

import asyncio
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, Literal

import numpy as np
import uvloop
from numpy.typing import NDArray

from ...core.errors import InputError, TooLargeError
from .pool import NOT_SENT, TIMED_OUT, Pool
from .target import Target, excerpt

MAX_REQUESTS = 10_000_000  # of one trial; each takes under 100 bytes to record and summarise
MAX_SECONDS = 3600

# uvloop's timers tick in whole milliseconds, so the last stretch before a request is spent polling.
POLL_S = 0.002
SWEEP_S = 0.02  # how often requests in flight are checked for time-outs


@dataclass(frozen=True)
class Load:
    rate: float  # requests a second
    duration_s: float = 10
    warmup_s: float = 1  # the same load, sent first and not counted
    connections: int = 128
    timeout_s: float = 2  # for a free connection, and again for the answer
    arrivals: Literal["even", "poisson"] = "even"

    def __post_init__(self) -> None:
        for name, value in {"duration": self.duration_s, "timeout": self.timeout_s}.items():
            if not 0 < value <= MAX_SECONDS:
                raise InputError(f"the {name} is {value:g} s; expected above 0 and at most {MAX_SECONDS}")
        if not 0 <= self.warmup_s <= MAX_SECONDS:
            raise InputError(f"the warm-up is {self.warmup_s:g} s; expected 0 to {MAX_SECONDS}")
        asked = f"{self.rate:g} requests a second for {self.duration_s:g} s"
        if not self.rate * self.duration_s >= 1:
            raise InputError(f"{asked} is less than one request")
        if self.rate > self.highest_rate:
            raise TooLargeError(f"{asked} and the warm-up come to over {MAX_REQUESTS:,} requests")

    @property
    def highest_rate(self) -> float:
        return MAX_REQUESTS / (self.warmup_s + self.duration_s)

    @property
    def pool_size(self) -> int:
        # Few enough that none sits idle until the server closes it, which would race with a request.
        return min(self.connections, math.ceil(2 * self.rate))

    def schedule(self) -> NDArray[np.float64]:
        """When each request is due, in seconds from the end of the warm-up."""
        before, after = round(self.rate * self.warmup_s), round(self.rate * self.duration_s)
        if self.arrivals == "even":
            return np.arange(-before, after) / self.rate
        # Given their number, the arrivals of a Poisson process are uniform over its span.
        uniform = np.random.default_rng(0).uniform
        return np.sort(
            np.concatenate([uniform(-self.warmup_s, 0, before), uniform(0, self.duration_s, after)])
        )


@dataclass
class Recording:
    """One entry a request, the warm-up included. Times are seconds from the end of the warm-up."""

    due: NDArray[np.float64]
    noticed: NDArray[np.float64]  # when the generator saw that it was due
    ended: NDArray[np.float64]
    outcome: NDArray[np.int16]  # an HTTP status, or one of the pool's negative codes
    examples: dict[int, str] = field(default_factory=dict)  # what was said with each kind of failure
    waited: int = 0  # counted requests that found every connection in use
    busy_s: float = 0  # counted time that the generator spent sending and receiving


def generate(target: Target, bodies: Sequence[bytes], load: Load) -> Recording:
    """Send `bodies` in rotation. Ends within the warm-up, the duration and two time-outs."""
    return uvloop.run(_Generator(target, bodies, load).run())


class _Generator:
    """Requests below `_sent` have left the queue; those from there to `_arrived` wait for a connection."""

    def __init__(self, target: Target, bodies: Sequence[bytes], load: Load) -> None:
        due = load.schedule()
        self._load = load
        self._total = len(due)
        self._warmup = int(np.searchsorted(due, 0))
        self._requests = [target.post(body) for body in bodies[: self._total]]
        self._pool = Pool(target, load.pool_size, load.timeout_s, self._finish)
        self._recording = Recording(due, due.copy(), due.copy(), np.zeros(self._total, np.int16))
        # Memory views read and write single entries several times faster than arrays do.
        self._due: Any = np.append(due, np.inf).data
        self._noticed: Any = self._recording.noticed.data
        self._ended: Any = self._recording.ended.data
        self._outcome: Any = self._recording.outcome.data
        self._arrived = self._sent = self._finished = self._work = 0
        self._origin = 0.0
        self._polling_since = math.inf
        self._next_sweep = -math.inf

    async def run(self) -> Recording:
        self._loop = asyncio.get_running_loop()
        self._done = self._loop.create_future()
        async with self._pool:
            self._origin = perf_counter() + self._load.warmup_s + 0.01
            self._tick()
            await self._done
        return self._recording

    def _tick(self) -> None:
        if self._done.done():  # interrupted
            return
        now = perf_counter() - self._origin
        work = self._arrived + self._sent + self._finished
        if work == self._work:
            os.sched_yield()  # a server on this core should not wait behind the polling
        elif 0 <= self._polling_since < self._load.duration_s:
            self._recording.busy_s += now - self._polling_since
        self._work = work

        first = max(self._arrived, self._warmup)
        while self._due[self._arrived] <= now:
            self._noticed[self._arrived] = now
            self._arrived += 1
        self._send()
        if self._sent < self._arrived and first < self._arrived:
            self._recording.waited += self._arrived - max(first, self._sent)
        if now >= self._next_sweep:
            self._sweep(now)

        gap = self._due[self._arrived] - now
        if self._finished == self._total:
            self._done.set_result(None)
        elif gap > POLL_S + 0.001:
            self._polling_since = math.inf
            self._loop.call_later(min(gap - POLL_S, SWEEP_S), self._tick)
        else:
            self._polling_since = now
            self._loop.call_soon(self._tick)

    def _send(self) -> None:
        idle = self._pool.idle
        while idle and self._sent < self._arrived:
            connection = idle.popleft()
            if connection.transport.is_closing():
                continue
            connection.request = request = self._sent
            connection.sent_at = perf_counter() - self._origin
            self._sent += 1
            connection.transport.write(self._requests[request % len(self._requests)])

    def _finish(self, request: int, outcome: int, body: bytes) -> None:
        self._ended[request] = perf_counter() - self._origin
        self._outcome[request] = outcome
        self._finished += 1
        if outcome != 200 and body and outcome not in self._recording.examples:
            self._recording.examples[outcome] = excerpt(body)
        self._send()  # the backlog does not wait for the next tick

    def _sweep(self, now: float) -> None:
        self._next_sweep = now + SWEEP_S
        deadline = now - self._load.timeout_s
        while self._sent < self._arrived and self._due[self._sent] < deadline:
            self._sent += 1
            self._finish(self._sent - 1, NOT_SENT, self._pool.last_error.encode())
        for connection in self._pool.open:
            if connection.request is not None and connection.sent_at < deadline:
                connection.drop(TIMED_OUT)
