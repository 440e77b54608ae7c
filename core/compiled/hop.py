"""The hop: from a node's own state and its neighbors' messages to calibrated probabilities."""

import math
from typing import Any

import numpy as np
from numba import types

from .compiling import entry, given, inner, shared
from .kernels import CODE, MEMORY, copy, execute, lane_at, largest, normalize
from .powers import TINY, exp2, log2
from .products import LANES
from .wide import prefetch

SKIPPED, STORED, FRESH = -1, 0, 1

_VECTOR, _MATRIX, _INTEGERS = given(types.float32), given(types.float32, 2), given(types.int64)
_LISTS = _INTEGERS, given(types.int32), _VECTOR
_OUT = types.float32[:, ::1]
_AHEAD = 16
"""How many of a node's messages are sent for before the student runs."""


@shared
def _mean(
    out: np.ndarray, stored: Any, added: Any, senders: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> None:
    """The senders' mean message. Rows past `stored` are in `added`; no weights means equal ones.

    `sums` is room for as many float64 as `out` has numbers.
    """
    total = 0.0
    for j in range(len(sums)):
        sums[j] = 0
    for at in range(len(senders)):
        row, weight = senders[at], np.float64(weights[at]) if len(weights) else 1.0
        if not 0 <= row < len(stored) + len(added):  # A damaged file, which its checksum will soon reveal.
            total = math.nan
            break
        message = stored[row] if row < len(stored) else added[row - len(stored)]
        for j in range(len(sums)):
            sums[j] += weight * message[j]
        total += weight
    for j in range(len(sums)):
        out[j] = sums[j] / total if total else 0


@entry(*_LISTS, _MATRIX, _INTEGERS, _OUT, types.int64[::1])
def stored_means(
    indptr: Any, indices: Any, weights: Any, messages: Any, rows: Any, out: Any, degrees: Any
) -> None:
    """For each of `rows` that isn't -1, its neighbors' mean and number by the bundle's lists."""
    sums = np.empty(out.shape[1])
    for at in range(len(rows)):
        if rows[at] >= 0:
            start, stop = indptr[rows[at]], indptr[rows[at] + 1]
            _mean(out[at], messages, messages, indices[start:stop], weights[start:stop], sums)
            degrees[at] = stop - start


@shared
def _temper(row: np.ndarray, temperature: float) -> None:
    """softmax(log p / temperature), in place."""
    top, power = largest(row), np.float32(1 / temperature)
    for j in range(len(row)):
        share = row[j] / top
        row[j] = exp2(log2(share) * power) if share >= TINY else share * np.float32(0)
    normalize(row)


@entry(_OUT, given(types.float64))
def temper_rows(probabilities: np.ndarray, temperatures: np.ndarray) -> None:
    for at in range(len(probabilities)):
        _temper(probabilities[at], temperatures[at])


@inner
def _send_for(messages: np.ndarray, senders: np.ndarray) -> None:
    width = messages.shape[1]
    for sender in senders[:_AHEAD]:
        for j in range(0, width + 15, 16):
            prefetch(messages, sender * width + min(j, width - 1))


@entry(
    *(
        CODE,
        MEMORY,
        types.int64,
        CODE,
        MEMORY,
        given(types.float64),
        _MATRIX,
        _MATRIX,
        _MATRIX,
        _MATRIX,
        _MATRIX,
    ),
    *(_INTEGERS, *_LISTS, given(types.int64, 2), *_LISTS[1:], types.int64[::1], _OUT),
)
def answer_nodes(
    code: np.ndarray,
    memory: np.ndarray,
    outputs: int,
    head: np.ndarray,
    head_memory: np.ndarray,
    settings: np.ndarray,
    x: np.ndarray,
    states: np.ndarray,
    added_states: np.ndarray,
    messages: np.ndarray,
    added: np.ndarray,
    rows: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    spans: np.ndarray,
    listed: np.ndarray,
    listed_weights: np.ndarray,
    status: np.ndarray,
    result: np.ndarray,
) -> None:
    """Each node from its features to calibrated probabilities in `result`.

    code: the student, which has `outputs` numbers. An empty `head` means a blend.
    settings: gamma, then the temperatures without neighbors and with them; 0 for none.
    rows: each node's row in the graph, or -1.
    spans: empty, or for each node a start and a stop in `listed`, which then replaces the bundle's list. A
        start of -1 means none.
    status: FRESH to use the node's row of `x`, STORED to take its state, or SKIPPED. It becomes the number of
        neighbors, or SKIPPED if the row is wanting or anything overflowed.
    """
    inputs, own_width, width = x.shape[1], states.shape[1], messages.shape[1]
    sums, mean, checks = np.empty(width), np.empty(width, np.float32), np.empty(LANES, np.float32)
    for first in range(0, len(rows), LANES):
        last, lanes = min(first + LANES, len(rows)), 0
        for at in range(first, last):
            if status[at] == FRESH:
                copy(memory[lane_at(code, lanes) :], x[at])
                lanes += 1
            elif rows[at] < 0:
                status[at] = SKIPPED
            if 0 <= rows[at] < len(indptr) - 1:
                _send_for(messages, indices[indptr[rows[at]] : indptr[rows[at] + 1]])
        execute(code, memory, lanes)

        lanes = 0
        for at in range(first, last):
            row, out, check = rows[at], result[at], np.float32(0)
            if status[at] == SKIPPED:
                continue
            if status[at] == FRESH:
                own, lanes = memory[lane_at(code, lanes) :][inputs : inputs + outputs], lanes + 1
                for j in range(len(own)):
                    check += own[j] * np.float32(0)
            else:
                own = states[row] if row < len(states) else added_states[row - len(states)]
            if len(spans) and spans[at, 0] >= 0:
                start, stop = spans[at, 0], spans[at, 1]
                _mean(mean, messages, added, listed[start:stop], listed_weights[start:stop], sums)
            else:
                start, stop = (indptr[row], indptr[row + 1]) if 0 <= row < len(indptr) - 1 else (0, 0)
                _mean(mean, messages, added, indices[start:stop], weights[start:stop], sums)
            status[at], checks[at - first] = stop - start, check
            if len(head):
                ports = head_memory[lane_at(head, at - first) :]
                copy(ports, own[:own_width])
                copy(ports[own_width:], mean)
                ports[own_width + width] = stop - start
            else:
                share = np.float32(settings[0] if stop > start else 1)
                for j in range(width):
                    out[j] = share * own[j] + (np.float32(1) - share) * mean[j]
        execute(head, head_memory, last - first)

        for at in range(first, last):
            out, check, temperature = result[at], checks[at - first], settings[1 + (status[at] > 0)]
            if status[at] == SKIPPED:
                continue
            if len(head):
                copy(out, head_memory[lane_at(head, at - first) :][own_width + width + 1 :][: len(out)])
            if temperature:
                _temper(out, temperature)
            for j in range(len(out)):
                check += out[j]
            status[at] = status[at] if math.isfinite(check) else SKIPPED
