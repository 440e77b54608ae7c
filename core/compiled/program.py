"""An ONNX file as a program for the kernels: a second back end, for small or sparse batches on the CPU.

It has none of ONNX Runtime's cost per call, and it skips the weights of zero inputs, which for a bag of words
are more than the core's cache holds.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import onnx

from . import kernels
from .products import LANES, PANEL, packed

_PAIRWISE = {"Add": kernels.ADD, "Sub": kernels.SUB, "Mul": kernels.MUL, "Div": kernels.DIV}
_UNARY = {"Log": kernels.LOG, "Asinh": kernels.ASINH, "Softmax": kernels.SOFTMAX}
_USUAL = {"axis": (1, -1), "alpha": (1,), "beta": (1,), "transA": (0,), "transB": (0, 1), "keepdims": (1,)}
_USUAL |= {"noop_with_empty_axes": (0,)}
_WEIGHTS_AT_ONCE = 20_000_000
"""The kernel keeps the GIL, so it must come back often."""


class _Unknown(Exception):
    """The file is left to ONNX Runtime."""


class _Span(NamedTuple):
    start: int
    width: int
    constant: bool = False
    """If so, `start` counts from the first constant."""


class Program:
    """Called as a `Network` is. `inputs` and `outputs` give each port's width, in the order of its memory."""

    def __init__(self, graph: Any, inputs: dict[str, int], outputs: dict[str, int]) -> None:
        writer = _Writer(graph)
        writer.spans = {name: writer.reserve(width) for name, width in inputs.items()}
        results = {name: writer.reserve(width) for name, width in outputs.items()}
        for node in graph.node:
            writer.translate(node)
        for name, span in results.items():
            writer.step(kernels.COPY, span, writer.spans[name])
        self.code, self.memory = writer.finish()
        self.rows_at_once = min(256, max(LANES, _WEIGHTS_AT_ONCE // len(self.memory)))
        self.inputs, self.outputs = inputs, outputs
        self.input_width, self.output_width = sum(inputs.values()), sum(outputs.values())
        self._columns = np.cumsum(list(outputs.values()))[:-1]

    @classmethod
    def read(cls, path: Path, inputs: dict[str, int], outputs: dict[str, int]) -> Self | None:
        """None if the file does anything that the kernels can't. ONNX Runtime must have accepted it."""
        try:
            return cls(onnx.load(path, load_external_data=False).graph, inputs, outputs)
        except (_Unknown, KeyError):
            return None

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        parts = [inputs[name] for name in self.inputs]
        x = parts[0] if len(parts) == 1 else np.hstack(parts)
        assert x.shape[1] == self.input_width
        out = np.empty((len(x), self.output_width), np.float32)
        for start in range(0, len(x), self.rows_at_once):
            rows = slice(start, start + self.rows_at_once)
            kernels.run_rows(self.code, self.memory, x[rows], out[rows])
        return dict(zip(self.outputs, np.hsplit(out, self._columns), strict=True))


class _Writer:
    """Each value of the file is [batch, width], which is a span of memory, or else a constant."""

    def __init__(self, graph: Any) -> None:
        self._steps: list[tuple[int, _Span, _Span, _Span]] = []
        self.spans: dict[str, _Span] = {}
        self._constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self._stored = [np.zeros(0)]
        self._size = 0

    def finish(self) -> tuple[np.ndarray, np.ndarray]:
        """The program, and its memory."""
        step, code = self._size + -self._size % PANEL, []
        for operation, out, *operands in self._steps:
            starts = [span.start + span.constant * LANES * step for span in operands]
            steps = [0 if span.constant else step for span in operands]
            code.append((operation, out.start, out.width, *starts, operands[0].width, step, *steps))
        contents = np.concatenate([np.zeros(LANES * step), *self._stored], dtype=np.float32)
        room = np.zeros(len(contents) + PANEL, np.float32)
        memory = room[-room.ctypes.data % 64 // 4 :][: len(contents)]  # Panels start on a cache line.
        memory[:] = contents
        return np.array(code, np.int64), memory

    def reserve(self, width: int) -> _Span:
        self._size += width
        return _Span(self._size - width, width)

    def step(self, operation: int, out: _Span, a: _Span, b: _Span | None = None) -> _Span:
        self._steps.append((operation, out, a, b or a))
        return out

    def translate(self, node: Any) -> None:
        kind, names = node.op_type, list(node.input)
        settings = {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}
        if node.domain or any(value not in _USUAL[name] for name, value in settings.items()):
            raise _Unknown
        if kind in ("Gather", "Concat", "Split") and "axis" not in settings:
            raise _Unknown
        if kind == "Split":
            start = self.spans[names[0]].start
            for name, width in zip(node.output, self._constants[names[-1]].tolist(), strict=True):
                self.spans[name], start = _Span(start, width), start + width
        elif kind in _PAIRWISE:
            self.spans[node.output[0]] = self._pairwise(_PAIRWISE[kind], *map(self._value, names))
        else:
            self.spans[node.output[0]] = self._of_one(kind, self.spans[names[0]], names[1:], settings)

    def _of_one(self, kind: str, a: _Span, others: Sequence[str], settings: dict[str, Any]) -> _Span:
        if kind == "Identity":
            return a
        if kind in _UNARY:
            return self.step(_UNARY[kind], self.reserve(a.width), a)
        if kind == "Relu":
            return self._pairwise(kernels.MAX, a, np.zeros(1))
        if kind == "Reciprocal":
            return self._pairwise(kernels.DIV, np.ones(1), a)
        if kind == "Clip":
            for operation, name in zip((kernels.MAX, kernels.MIN), others, strict=False):
                a = self._pairwise(operation, a, self._value(name)) if name else a
            return a
        if kind == "Concat":
            parts = [a, *(self.spans[name] for name in others)]
            whole = self.reserve(sum(part.width for part in parts))
            start = whole.start
            for part in parts:
                start += self.step(kernels.COPY, _Span(start, part.width), part).width
            return whole
        first, *rest = [self._constants[name] for name in others] or [np.zeros(0)]
        if kind in ("Gemm", "MatMul") and first.ndim == 2:
            weights = first.T if settings.get("transB") else first
            bias = _row(rest[0] if rest else np.zeros(1), weights.shape[1])
            self.reserve(-self._size % PANEL)
            out = self.reserve(len(bias))
            self.reserve(-len(bias) % PANEL + a.width + 1)  # The product works in the memory that follows.
            return self.step(kernels.PRODUCT, out, a, self._store(packed(weights, bias)))
        if kind == "Gather" and first.ndim == 1:
            return self._gather(a, first % a.width)
        if kind == "ReduceSum" and first.tolist() in ([1], [-1]):
            return self.step(kernels.SUM, self.reserve(1), a)
        if kind == "Slice" and [part.tolist() for part in rest[1:]] in ([[1]], [[1], [1]]):
            return self._gather(a, np.arange(a.width)[first[0] : rest[0][0]])
        raise _Unknown

    def _value(self, name: str) -> _Span | np.ndarray:
        return self.spans[name] if name in self.spans else self._constants[name]

    def _pairwise(self, operation: int, a: _Span | np.ndarray, b: _Span | np.ndarray) -> _Span:
        widths = [value.width if isinstance(value, _Span) else value.size for value in (a, b)]
        width = max(widths) if min(widths) else 0
        a, b = self._spread(a, width), self._spread(b, width)
        return self.step(operation, self.reserve(width), a, b)

    def _spread(self, value: _Span | np.ndarray, width: int) -> _Span:
        if isinstance(value, _Span):
            return value if value.width == width else self._gather(value, np.zeros(width))
        return self._store(_row(value, width))

    def _gather(self, a: _Span, columns: np.ndarray) -> _Span:
        if a.width > 1 << 24:  # The columns are held as float32.
            raise _Unknown
        return self.step(kernels.GATHER, self.reserve(len(columns)), a, self._store(columns))

    def _store(self, values: np.ndarray) -> _Span:
        start = sum(map(len, self._stored))
        self._stored.append(np.pad(values.ravel(), (0, -values.size % PANEL)))
        return _Span(start, values.size, True)


def _row(constant: np.ndarray, width: int) -> np.ndarray:
    if constant.ndim > 2 or (constant.ndim == 2 and len(constant) > 1):
        raise _Unknown
    return np.broadcast_to(constant.ravel(), width)
