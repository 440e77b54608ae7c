"""The generator against servers with known faults. A busy machine can only add to the times asserted."""

import asyncio
import socket
import time

import numpy as np
import pytest

from onehop.core.errors import InputError, TooLargeError, UnavailableError
from onehop.service.loadtest import Limits, Load, Target, run_trial


def run(server, bodies=(b"{}",), **load):
    load = Load(**{"rate": 200, "duration_s": 0.2, "warmup_s": 0, "connections": 4} | load)
    return run_trial(Target(server.url), bodies, load, Limits())


def failures(trial):
    return {failure.kind: failure.count for failure in trial.errors}


def test_bodies_go_out_in_rotation_on_kept_connections(mock):
    server = mock()
    trial = run(server, [b"1", b"22", b"333", b"4444"], connections=1)
    assert server.bodies == [b"1", b"22", b"333", b"4444"] * 10
    assert (server.connections, trial.requests, trial.errors, trial.missed) == (1, 40, [], [])


def test_no_request_is_sent_before_it_is_due(mock):
    arrivals = []

    async def note(_):
        arrivals.append(time.perf_counter())

    start = time.perf_counter()
    run(mock(note))
    assert (np.array(arrivals) - start >= np.arange(40) / 200).all()


def test_a_stall_counts_against_every_request_that_was_due_during_it(mock):
    async def stall_once(number):
        await asyncio.sleep(0.4 if number == 0 else 0)

    trial = run(mock(stall_once), duration_s=0.4, connections=1)
    # Measured from sending, one request in 80 would be slow and the median would not move.
    assert trial.latency_ms["p50"] > 190
    assert trial.latency_ms["max"] > 399
    assert trial.waited_for_connection > 70


def test_requests_do_not_wait_for_earlier_answers(mock):
    everyone = asyncio.Barrier(40)

    async def answer_when_all_have_come(_):
        await everyone.wait()

    assert run(mock(answer_when_all_have_come), connections=40).errors == []


def test_the_warm_up_is_sent_but_not_counted(mock):
    async def fail_at_first(number):
        return b"HTTP/1.1 500 Error\r\nContent-Length: 0\r\n\r\n" if number < 20 else None

    server = mock(fail_at_first)
    trial = run(server, warmup_s=0.1, connections=1)
    assert (len(server.bodies), trial.requests, trial.errors) == (60, 40, [])


def test_each_kind_of_failure_is_counted_with_an_example(mock):
    replies = {
        3: b"HTTP/1.1 503 Busy\r\nContent-Length: 8\r\n\r\nbusy\x1b[2J",
        4: b"HTTP/1.1 503 Busy\r\nContent-Length: 8\r\n\r\nbusy\x1b[2J",
        9: b"",
        15: b"+PONG\r\n",
    }

    async def misbehave(number):
        return replies.get(number)

    trial = run(mock(misbehave))
    assert failures(trial) == {"HTTP 503": 2, "connection closed": 1, "answer was not HTTP": 1}
    assert trial.errors[-1].example == r"'busy\x1b[2J'"
    assert trial.missed == ["10% of requests failed, over the limit of 0%"]


def test_chunked_answers_and_closed_connections_are_not_errors(mock):
    async def chunked(_):
        return (
            b"HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n"
        )

    server = mock(chunked)
    assert run(server).errors == []
    assert server.connections >= 40


def test_a_server_that_never_answers_fails_every_request(mock):
    async def hang(_):
        await asyncio.Event().wait()

    trial = run(mock(hang), timeout_s=0.1)
    assert set(failures(trial)) == {"timed out", "got no connection"}
    assert sum(failures(trial).values()) == 40
    assert trial.latency_ms["p50"] >= 100
    assert trial.throughput == 0


def test_a_server_that_goes_away_is_reported_with_the_cause(mock):
    async def die(_):
        server.server.close()
        return b""

    server = mock(die)
    trial = run(server, duration_s=0.5, timeout_s=0.3)
    assert sum(failures(trial).values()) == 100
    assert trial.errors[-1].kind == "got no connection"
    assert "ConnectionRefusedError" in trial.errors[-1].example


def test_a_rate_beyond_the_generator_is_blamed_on_the_generator(mock):
    trial = run(mock(), rate=9e6, duration_s=0.02, timeout_s=0.01)
    assert trial.generator_bottleneck


def test_an_unreachable_server_is_an_error_before_any_load():
    with socket.socket() as unopened:
        unopened.bind(("127.0.0.1", 0))
        target = Target(f"127.0.0.1:{unopened.getsockname()[1]}")
        with pytest.raises(UnavailableError, match=r"cannot reach http://127\.0\.0\.1"):
            run_trial(target, [b"{}"], Load(10), Limits())


def test_poisson_arrivals_have_exponential_gaps():
    gaps = np.diff(Load(1000, arrivals="poisson").schedule())
    assert gaps.mean() == pytest.approx(0.001, rel=0.01)
    assert gaps.std() == pytest.approx(0.001, rel=0.05)


@pytest.mark.parametrize(
    "load", [{"rate": 0}, {"rate": np.nan}, {"duration_s": np.inf}, {"warmup_s": -1}, {"timeout_s": 0}]
)
def test_a_meaningless_load_is_refused(load):
    with pytest.raises(InputError):
        Load(**{"rate": 10} | load)


def test_a_load_too_long_to_record_is_refused():
    with pytest.raises(TooLargeError, match="10,000,000"):
        Load(rate=1e6, duration_s=60)
