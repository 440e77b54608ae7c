"""A small model on one row at a time, and the hop around it.

A program is rows of (operation, out, width, a, b, count), where `out`, `a` and `b` are places in one float32
memory that holds the inputs, then the outputs, then the weights and intermediate values. The kernels keep the
GIL, which is what lets all threads share that memory. Their callers check the sizes of arrays.
"""

import math
from typing import Any

import numpy as np
from numba import types

from .compiling import entry, given, inner

COPY, GATHER, PRODUCT, ADD, SUB, MUL, DIV, MAX, MIN, LOG, ASINH, SUM, SOFTMAX = range(13)
SKIPPED, STORED, FRESH = -1, 0, 1

_CODE, _MEMORY = types.int64[:, ::1], types.float32[::1]
_VECTOR, _MATRIX = given(types.float32), given(types.float32, 2)


@inner
def _copy(out: np.ndarray, values: np.ndarray) -> None:
    for j in range(len(values)):
        out[j] = values[j]


@inner
def _add_product(out: np.ndarray, x: np.ndarray, weights: np.ndarray, room: np.ndarray) -> None:
    """out += x W. Only the rows of non-zero inputs are read, four at a time. `room` is for their list."""
    width, filled, count = len(out), room.view(np.uint32), np.uint32(0)
    for i in range(len(x)):
        filled[count] = i
        count += np.uint32(x[i] != 0)
    for at in range(0, count - 3, 4):
        i, k, m, n = filled[at], filled[at + 1], filled[at + 2], filled[at + 3]
        a, b, c, d = x[i], x[k], x[m], x[n]
        p, q, r, s = weights[i * width :], weights[k * width :], weights[m * width :], weights[n * width :]
        for j in range(width):
            out[j] += a * p[j] + b * q[j] + c * r[j] + d * s[j]
    for i in filled[count - count % 4 : count]:
        a, p = x[i], weights[i * width :]
        for j in range(width):
            out[j] += a * p[j]


@inner
def _execute(code: np.ndarray, memory: np.ndarray) -> None:
    for step in range(len(code)):
        operation, start, width, count = code[step, 0], code[step, 1], code[step, 2], code[step, 5]
        out, a, b = memory[start : start + width], memory[code[step, 3] :], memory[code[step, 4] :]
        if operation == COPY:
            _copy(out, a[:width])
        elif operation == PRODUCT:
            _add_product(out, a[:count], b, memory[start + width : start + width + count + 1])
        elif operation == GATHER:
            for j in range(width):
                out[j] = a[int(b[j])]
        elif operation == ADD:
            for j in range(width):
                out[j] = a[j] + b[j]
        elif operation == SUB:
            for j in range(width):
                out[j] = a[j] - b[j]
        elif operation == MUL:
            for j in range(width):
                out[j] = a[j] * b[j]
        elif operation == DIV:
            for j in range(width):
                out[j] = a[j] / b[j]
        elif operation == MAX:
            for j in range(width):
                out[j] = b[j] if a[j] < b[j] else a[j]
        elif operation == MIN:
            for j in range(width):
                out[j] = b[j] if a[j] > b[j] else a[j]
        elif operation == LOG:
            for j in range(width):
                out[j] = math.log(a[j])
        elif operation == ASINH:
            for j in range(width):
                out[j] = math.asinh(a[j])
        elif operation == SUM:
            out[0] = 0
            for j in range(count):
                out[0] += a[j]
        else:
            top, total = a[0], np.float32(0)
            for j in range(width):
                top = a[j] if a[j] > top else top
            for j in range(width):
                out[j] = math.exp(a[j] - top)
                total += out[j]
            for j in range(width):
                out[j] /= total


@entry(_CODE, _MEMORY, _MATRIX, types.float32[:, ::1])
def run_rows(code: np.ndarray, memory: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    """`x` holds all of the program's inputs side by side, and `out` gets its outputs."""
    inputs, outputs = x.shape[1], out.shape[1]
    for row in range(len(x)):
        _copy(memory, x[row])
        _execute(code, memory)
        _copy(out[row], memory[inputs : inputs + outputs])


@inner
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


@entry(
    *(given(types.int64), given(types.int32), _VECTOR, _MATRIX),
    *(given(types.int64), types.float32[:, ::1], types.int64[::1]),
)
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


@entry(
    *(
        _CODE,
        _MEMORY,
        _CODE,
        _MEMORY,
        types.int64,
        given(types.float64),
        _MATRIX,
        _MATRIX,
        given(types.int64),
    ),
    *(
        given(types.int64),
        given(types.int32),
        _VECTOR,
        _MATRIX,
        _MATRIX,
        types.int64[::1],
        types.float64[:, ::1],
    ),
)
def answer_nodes(
    code: np.ndarray,
    memory: np.ndarray,
    head: np.ndarray,
    head_memory: np.ndarray,
    outputs: int,
    settings: np.ndarray,
    x: np.ndarray,
    states: np.ndarray,
    rows: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    stored: np.ndarray,
    added: np.ndarray,
    status: np.ndarray,
    result: np.ndarray,
) -> None:
    """Each node from its features to calibrated probabilities in `result`.

    settings: gamma, then the temperatures without neighbors and with them; 0 for none.
    rows: each node's row of `indptr` and of `states`, or -1. An empty `head` means a blend.
    status: FRESH to run the student on the node's row of `x`, STORED to take its state, or SKIPPED. It
        becomes the number of neighbors, or SKIPPED if the row is wanting or anything overflowed.
    """
    inputs, own_width, width = x.shape[1], states.shape[1], stored.shape[1]
    sums, mean = np.empty(width), np.empty(width, np.float32)
    for at in range(len(rows)):
        row, out, check = rows[at], result[at], 0.0
        if status[at] == SKIPPED or row >= len(indptr) - 1 or (row < 0 and status[at] == STORED):
            status[at] = SKIPPED
            continue
        if status[at] == FRESH:
            _copy(memory, x[at])
            _execute(code, memory)
            for value in memory[inputs : inputs + outputs]:
                check += value
        else:
            _copy(memory[inputs:], states[row])
        own = memory[inputs : inputs + own_width]
        start, stop = (0, 0) if row < 0 else (indptr[row], indptr[row + 1])
        _mean(mean, stored, added, indices[start:stop], weights[start:stop], sums)
        if len(head):
            _copy(head_memory, own)
            _copy(head_memory[own_width:], mean)
            head_memory[own_width + width] = stop - start
            _execute(head, head_memory)
            _copy(out, head_memory[own_width + width + 1 : own_width + width + 1 + len(out)])
        else:
            share = np.float32(settings[0] if stop > start else 1)
            for j in range(width):
                out[j] = share * own[j] + (np.float32(1) - share) * mean[j]
        total, temperature = 0.0, settings[2 if stop > start else 1]
        for j in range(len(out)):
            out[j] = out[j] ** (1 / temperature) if temperature else out[j]
            total += out[j]
        for j in range(len(out) if temperature else 0):
            out[j] /= total
        status[at] = stop - start if math.isfinite(check + total) else SKIPPED
