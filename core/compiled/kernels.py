"""A small model on up to `LANES` rows at a time.

A program is rows of (operation, out, width, a, b, count, step, a's step, b's step), where `out`, `a` and `b`
are places in one float32 memory. Each row has a lane there, `step` after the last, that holds its inputs,
then its outputs, then intermediate values. Constants follow the lanes, and their step is 0. The kernels keep
the GIL, which is what lets all threads share that memory. Their callers check the sizes of arrays.
"""

import math

import numpy as np
from numba import types

from .compiling import entry, given, inner, shared
from .powers import LOG2_E, exp2
from .products import LANES, product

COPY, GATHER, PRODUCT, ADD, SUB, MUL, DIV, MAX, MIN, LOG, ASINH, SUM, SOFTMAX = range(13)

CODE, MEMORY = types.int64[:, ::1], types.float32[::1]


@inner
def copy(out: np.ndarray, values: np.ndarray) -> None:
    for j in range(len(values)):
        out[j] = values[j]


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


@inner
def _apply(operation: int, out: np.ndarray, a: np.ndarray, b: np.ndarray, count: int) -> None:
    width = len(out)
    if operation == COPY:
        copy(out, a[:width])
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


@inner
def lane_at(code: np.ndarray, lane: int) -> int:
    return lane * code[0, 6]


@shared
def execute(code: np.ndarray, memory: np.ndarray, lanes: int) -> None:
    for line in code:
        operation, start, width, a, b, count, step = (
            line[0],
            line[1],
            line[2],
            line[3],
            line[4],
            line[5],
            line[6],
        )
        if operation == PRODUCT:
            product(memory, start, width, a, count, b, lanes, step)
            continue
        for lane in range(lanes):
            out = memory[start + lane * step : start + lane * step + width]
            _apply(operation, out, memory[a + lane * line[7] :], memory[b + lane * line[8] :], count)


@entry(CODE, MEMORY, given(types.float32, 2), types.float32[:, ::1])
def run_rows(code: np.ndarray, memory: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    """`x` holds all of the program's inputs side by side, and `out` gets its outputs."""
    inputs, outputs = x.shape[1], out.shape[1]
    for first in range(0, len(x), LANES):
        lanes = min(LANES, len(x) - first)
        for lane in range(lanes):
            copy(memory[lane_at(code, lane) :], x[first + lane])
        execute(code, memory, lanes)
        for lane in range(lanes):
            copy(out[first + lane], memory[lane_at(code, lane) :][inputs : inputs + outputs])
