"""A small model on one row at a time.

A program is rows of (operation, out, width, a, b, count), where `out`, `a` and `b` are places in one float32
memory that holds the inputs, then the outputs, then the weights and intermediate values. The kernels keep the
GIL, which is what lets all threads share that memory. Their callers check the sizes of arrays.
"""

import math

import numpy as np
from numba import types

from .compiling import entry, given, inner, shared
from .powers import LOG2_E, exp2

COPY, GATHER, PRODUCT, ADD, SUB, MUL, DIV, MAX, MIN, LOG, ASINH, SUM, SOFTMAX = range(13)

CODE, MEMORY = types.int64[:, ::1], types.float32[::1]


@inner
def copy(out: np.ndarray, values: np.ndarray) -> None:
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
def largest(values: np.ndarray) -> np.float32:
    top = values[0]
    for j in range(len(values)):
        top = values[j] if values[j] > top else top
    return top


@inner
def normalize(values: np.ndarray) -> None:
    total = np.float32(0)
    for j in range(len(values)):
        total += values[j]
    for j in range(len(values)):
        values[j] /= total


@shared
def execute(code: np.ndarray, memory: np.ndarray) -> None:
    for step in range(len(code)):
        operation, start, width, count = code[step, 0], code[step, 1], code[step, 2], code[step, 5]
        out, a, b = memory[start : start + width], memory[code[step, 3] :], memory[code[step, 4] :]
        if operation == COPY:
            copy(out, a[:width])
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
            top = largest(a[:width])
            for j in range(width):
                out[j] = exp2((a[j] - top) * LOG2_E)
            normalize(out)


@entry(CODE, MEMORY, given(types.float32, 2), types.float32[:, ::1])
def run_rows(code: np.ndarray, memory: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    """`x` holds all of the program's inputs side by side, and `out` gets its outputs."""
    inputs, outputs = x.shape[1], out.shape[1]
    for row in range(len(x)):
        copy(memory, x[row])
        execute(code, memory)
        copy(out[row], memory[inputs : inputs + outputs])
