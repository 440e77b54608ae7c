"""Timing one operation after another."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median

_MOMENT_S = 0.1


@dataclass(frozen=True)
class Timing:
    amount: str
    first: float
    median: float
    """Of the calls after the first, if there were any."""


@dataclass
class Stopwatch:
    only: str = ""
    timings: dict[str, Timing] = field(default_factory=dict)

    def time(self, name: str, call: Callable[[], object], amount: str = "", most: int = 200) -> None:
        """Calls at most `most` times: twice if that allows, and then until a moment has passed."""
        if self.only not in name:
            return
        times: list[float] = []
        while len(times) < most and (len(times) < 2 or sum(times[1:]) < _MOMENT_S):
            started = time.perf_counter()
            call()
            times.append(time.perf_counter() - started)
        self.note(name, amount, *times)

    def note(self, name: str, amount: str, first: float, *later: float) -> None:
        if self.only in name:
            self.timings[name] = Timing(amount, first, median(later or [first]))
