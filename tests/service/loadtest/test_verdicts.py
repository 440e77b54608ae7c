"""Summaries and the search, on recordings whose answers are known."""

import numpy as np
import pytest

from onehop.service.loadtest import Limits, Load, find_highest_rate
from onehop.service.loadtest.generator import Recording
from onehop.service.loadtest.trial import summarise

LOAD = Load(rate=100, duration_s=1, warmup_s=0)
LIMITS = Limits(p99_ms=5)


def trial(latency_ms, *, load=LOAD, limits=LIMITS, late_ms=0, status=200, busy_s=0):
    due = load.schedule()
    outcome = np.full(len(due), status, np.int16)
    recording = Recording(due, due + late_ms / 1e3, due + latency_ms / 1e3, outcome, busy_s=busy_s)
    return summarise(recording, load, limits)


def test_percentiles_are_latencies_that_requests_had():
    latency = trial(np.arange(1, 101)).latency_ms
    assert latency == {"p50": 50, "p75": 75, "p90": 90, "p95": 95, "p99": 99, "p99.9": 100, "max": 100}


def test_quick_refusals_do_not_flatter_latency_or_throughput():
    result = trial(np.tile([0.1, 0.1, 0.1, 4], 25), status=np.tile([503, 503, 503, 200], 25))
    assert (result.latency_ms["p50"], result.throughput) == (4, 25)


def test_answers_after_the_end_are_not_throughput():
    assert trial(505).throughput == 50


@pytest.mark.parametrize(("latency_ms", "errors", "missed"), [(5, 2, 0), (5.1, 2, 1), (5, 3, 1), (6, 3, 2)])
def test_a_limit_is_missed_only_past_it(latency_ms, errors, missed):
    status = np.where(np.arange(100) < errors, 500, 200)
    assert len(trial(latency_ms, status=status, limits=Limits(5, error_percent=2)).missed) == missed


def test_the_generator_is_blamed_when_late_or_out_of_time_and_not_for_a_slow_server():
    assert "late at p50" in trial(1, late_ms=0.5).generator_bottleneck
    assert "busy 95%" in trial(1, busy_s=0.95).generator_bottleneck
    assert trial(900, late_ms=0.5, busy_s=0.5).generator_bottleneck is None


def with_capacity(capacity):
    return lambda load: trial(1 if load.rate <= capacity else 500, load=load)


@pytest.mark.parametrize("capacity", [130, 1000, 7300])
def test_the_search_closes_in_from_above_or_below(capacity):
    search = find_highest_rate(with_capacity(capacity), Load(1000, 1, 0), 1e5)
    assert search.best.load.rate <= capacity < search.above.load.rate <= 1.05 * search.best.load.rate


def test_the_search_stops_at_its_ceiling():
    search = find_highest_rate(with_capacity(1e9), LOAD, 300)
    assert [trial.load.rate for trial in search.trials] == [100, 200, 300]
    assert search.above is None


def test_the_search_gives_up_when_no_rate_passes():
    search = find_highest_rate(with_capacity(0), Load(400, 1, 0), 1e5)
    assert (search.best, search.above.load.rate) == (None, 100)


@pytest.mark.parametrize(("latencies", "passes"), [([9, 1, 1], True), ([9, 1, 9], False), ([9, 9], False)])
def test_it_takes_two_passes_to_overturn_a_miss(latencies, passes):
    remaining = iter(latencies)
    search = find_highest_rate(lambda load: trial(next(remaining), load=load), LOAD, LOAD.rate)
    assert (search.best is not None) == passes
