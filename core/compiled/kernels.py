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
    *(_CODE, _MEMORY, _CODE, _MEMORY, _VECTOR, types.int64, types.int64, _MATRIX, _MATRIX),
    *(given(types.int32), _VECTOR, types.float64, types.float64, types.float64[:, ::1]),
)
def answer_node(
    code: np.ndarray,
    memory: np.ndarray,
    head: np.ndarray,
    head_memory: np.ndarray,
    x: np.ndarray,
    own_width: int,
    outputs: int,
    stored: np.ndarray,
    added: np.ndarray,
    senders: np.ndarray,
    weights: np.ndarray,
    gamma: float,
    temperature: float,
    result: np.ndarray,
) -> bool:
    """One node from features to calibrated probabilities, in `result[0]`. False if anything overflowed.

    `x` is the student's input or, if `outputs` is 0, the node's own state. An empty `head` means a blend.
    """
    out, width, check = result[0], stored.shape[1], 0.0
    own, sums = x[:own_width], np.empty(width)
    if outputs:
        _copy(memory, x)
        _execute(code, memory)
        for value in memory[len(x) : len(x) + outputs]:
            check += value
        own = memory[len(x) : len(x) + own_width]
    if len(head):
        _copy(head_memory, own)
        _mean(head_memory[own_width : own_width + width], stored, added, senders, weights, sums)
        head_memory[own_width + width] = len(senders)
        _execute(head, head_memory)
        _copy(out, head_memory[own_width + width + 1 : own_width + width + 1 + len(out)])
    else:
        mean, share = np.empty(width, np.float32), np.float32(gamma if len(senders) else 1)
        _mean(mean, stored, added, senders, weights, sums)
        for j in range(width):
            out[j] = share * own[j] + (np.float32(1) - share) * mean[j]
    total = 0.0
    for j in range(len(out)):
        out[j] = out[j] ** (1 / temperature) if temperature else out[j]
        total += out[j]
    for j in range(len(out) if temperature else 0):
        out[j] /= total
    return math.isfinite(check + total)
