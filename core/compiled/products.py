"""x W + b, with the sums held in vector registers.

Weights lie in panels of `PANEL` columns, each being its part of b and then its rows. Every sum runs over the
inputs in order, and a zero input changes nothing, so a row's result is the same to the last bit whichever
routine below takes it.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .compiling import inner, shared
from .wide import spread

PANEL, LANES = 16, 6
"""A panel's sums for so many rows just fill the registers of AVX2."""
_FLOATS, _INDEX = ir.VectorType(ir.FloatType(), PANEL), ir.IntType(64)


def packed(weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    rows = np.pad(np.vstack([bias, weights]), [(0, 0), (0, -len(bias) % PANEL)])
    return rows.reshape(len(rows), -1, PANEL).transpose(1, 0, 2)


def _routine(rows: int, panels: int) -> Any:
    """`routine(memory, out, x, weights, inputs, step, count)`, where the first three numbers are places.

    Several rows are `step` apart, and use their first `count` inputs. One row uses the `count` inputs that
    are listed, as int32, from the place `step`.
    """

    def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
        memory = context.make_array(signature.args[0])(context, builder, given[0]).data
        out, x, weights, inputs, step, count = given[1:]
        add_product = builder.module.declare_intrinsic(
            f"llvm.fmuladd.v{PANEL}f32", fnty=ir.FunctionType(_FLOATS, [_FLOATS] * 3)
        )

        def at(kind: Any, start: Any, *terms: tuple[Any, int]) -> Any:
            for value, factor in terms:
                start = builder.add(start, builder.mul(value, _INDEX(factor)))
            return builder.bitcast(builder.gep(memory, [start]), kind.as_pointer())

        def weight(panel: int, row: Any) -> Any:
            starts = (builder.add(inputs, _INDEX(1)), panel * PANEL), (row, PANEL)
            return builder.load(at(_FLOATS, weights, *starts), align=4)

        cells = [(row, panel) for row in range(rows) for panel in range(panels)]
        sums = {cell: cgutils.alloca_once_value(builder, weight(cell[1], _INDEX(0))) for cell in cells}
        with cgutils.for_range(builder, count) as loop:
            k = loop.index
            if rows == 1:
                k = builder.zext(builder.load(at(ir.IntType(32), step, (k, 1))), _INDEX)
            factors = [weight(panel, builder.add(k, _INDEX(1))) for panel in range(panels)]
            for row in range(rows):
                value = spread(builder, builder.load(at(ir.FloatType(), x, (step, row), (k, 1))), PANEL)
                for panel, factor in enumerate(factors):
                    total = builder.call(add_product, [value, factor, builder.load(sums[row, panel])])
                    builder.store(total, sums[row, panel])
        for row, panel in cells:
            place = at(_FLOATS, out, (step, row), (_INDEX(panel), PANEL))
            builder.store(builder.load(sums[row, panel]), place, align=4)

    def typed(_: Any, memory: Any, out: Any, x: Any, weights: Any, inputs: Any, step: Any, count: Any) -> Any:
        return types.none(memory, *[types.int64] * 6), build

    return intrinsic(typed)


_all_lanes, _four_panels, _two_panels, _one_panel = (
    _routine(*shape) for shape in [(LANES, 1), (1, 4), (1, 2), (1, 1)]
)


@inner
def _filled(x: np.ndarray) -> np.int32:
    count = np.int32(0)
    for i in range(len(x)):
        count = np.int32(count + (x[i] != 0))
    return count


@shared
def product(
    memory: np.ndarray, out: int, width: int, x: int, inputs: int, weights: int, lanes: int, step: int
) -> None:
    """For `lanes` rows that are `step` apart. `out` has whole panels, and then room for `inputs` + 1 more."""
    panels, size, filled = -(-width // PANEL), (inputs + 1) * PANEL, 0
    for lane in range(lanes if lanes > 2 else 0):
        filled += _filled(memory[x + lane * step :][:inputs])
    if filled > 2.4 * inputs:  # Fetching a weight for one row takes 2.5 times as long as using it does.
        for panel in range(panels):
            _all_lanes(memory, out + panel * PANEL, x, weights + panel * size, inputs, step, inputs)
        return
    room = out + panels * PANEL
    listed = memory[room : room + inputs + 1].view(np.uint32)
    for lane in range(lanes):
        values, count, panel = memory[x + lane * step :][:inputs], np.uint32(0), 0
        for i in range(len(values)):
            listed[count] = i
            count += np.uint32(values[i] != 0)
        while panel < panels:
            to, row, part = out + lane * step + panel * PANEL, x + lane * step, weights + panel * size
            if panels - panel >= 4:
                _four_panels(memory, to, row, part, inputs, room, count)
                panel += 4
            elif panels - panel >= 2:
                _two_panels(memory, to, row, part, inputs, room, count)
                panel += 2
            else:
                _one_panel(memory, to, row, part, inputs, room, count)
                panel += 1
