"""The highest rate that stays within the limits: double until one is missed, then bisect."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from .generator import Load
from .trial import Trial

PRECISION = 0.05
FEWEST_REQUESTS = 100  # a p99 needs this many, so the search goes no lower


@dataclass(frozen=True)
class Search:
    best: Trial | None  # at the highest rate that passed
    above: Trial | None  # at the lowest rate that missed; None if the ceiling passed
    trials: list[Trial]


def find_highest_rate(run: Callable[[Load], Trial], start: Load, ceiling: float) -> Search:
    """Try `start` at other rates, none above `ceiling`."""
    ceiling = min(ceiling, start.highest_rate)
    trials: list[Trial] = []

    def attempt(rate: float) -> Trial:
        trials.append(run(replace(start, rate=rate)))
        return trials[-1]

    best = above = None
    rate = min(start.rate, ceiling)
    while True:
        trial = attempt(rate)
        # One hiccup must not end the search: where the server kept up, two passes overturn a miss.
        if trial.missed and trial.throughput >= (1 - PRECISION) * rate:
            trial = attempt(rate)
            if not trial.missed:
                trial = attempt(rate)
        best, above = (best, trial) if trial.missed else (trial, above)

        if above is None:
            if rate >= ceiling:
                break
            rate = min(2 * rate, ceiling)
        elif best is None:
            rate /= 2
            if rate * start.duration_s < FEWEST_REQUESTS:
                break
        elif above.load.rate > (1 + PRECISION) * best.load.rate:
            rate = float(f"{(best.load.rate + above.load.rate) / 2:.3g}")
        else:
            break
    return Search(best, above, trials)
